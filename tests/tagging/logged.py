"""Writing to the task log from another process, and reading it back."""

import json
import sys

LOG_A_TOOL = [sys.executable, "-c", "from tieout.tagging import log_tool; log_tool('child')"]


def read(log, *names):
    return [tuple(map(json.loads(line).get, names)) for line in log.read_text().splitlines()]
