"""What agents import to stamp and log their tasks. Standard library only."""

from tieout.tagging.clients import instrument
from tieout.tagging.context import task
from tieout.tagging.following import carry
from tieout.tagging.log import log_call, log_outcome, log_tool
from tieout.tagging.providers import request_fields
from tieout.tagging.variables import environment

__all__ = [
    "carry",
    "environment",
    "instrument",
    "log_call",
    "log_outcome",
    "log_tool",
    "request_fields",
    "task",
]
