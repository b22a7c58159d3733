"""The ways in which reading from a provider fails. Each calls for a different next step."""

from collections.abc import Iterator
from contextlib import contextmanager

from tieout.schemas.errors import TieoutError


class Fault(TieoutError):
    """A request gave no usable answer."""


class Unavailable(Fault):
    """An outage or a rate limit, which may pass."""

    def __init__(self, message: str, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class Rejected(Fault):
    """The provider will not serve this request, though it may serve others."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Refused(Fault):
    """No other request would do better, as with a bad key."""


class Denied(Refused):
    """The key is not allowed this, so a later run would do no better either."""


class BadReply(Fault):
    """The provider is up, but its answer cannot be trusted."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"{problem}. Run this day again; if that does not help, ask the provider.")


@contextmanager
def reading(report: str) -> Iterator[None]:
    """Blame the reply for any field that is absent or of the wrong kind."""
    try:
        yield
    except KeyError as error:
        raise BadReply(f"The reply from {report} lacks the field {error}") from None
    except (ValueError, TypeError, AttributeError, ArithmeticError, OSError) as error:
        raise BadReply(f"The reply from {report} cannot be read: {str(error)[:200]}") from None
