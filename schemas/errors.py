"""Errors that are shown to people as one message, with no traceback."""


class TieoutError(Exception):
    """Something failed. The message names the cause and the cure."""


class ConfigError(TieoutError):
    """The config, the environment or the command line is wrong."""


class Terminated(TieoutError):
    """SIGTERM came, as it does when a scheduler's time is up."""
