"""Keeping within a provider's stated number of requests a minute."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic, sleep


class Pace:
    """Holds a request back only when the last minute has had its fill. With no limit, it never does."""

    def __init__(self, a_minute: int | None) -> None:
        self.ends: deque[float] = deque(maxlen=a_minute or 0)

    @contextmanager
    def turn(self) -> Iterator[None]:
        if self.ends and len(self.ends) == self.ends.maxlen:
            sleep(max(0, self.ends[0] + 60 - monotonic()))
        try:
            yield
        finally:
            self.ends.append(monotonic())  # the provider may count a request at any time up to its end
