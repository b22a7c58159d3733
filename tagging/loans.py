"""Whether what a thread logged under an inherited task was that task's work.

A worker can be fed other tasks' jobs in more ways than can be watched. But it does not end with the task that started
it, as that task's own threads do. That is known only later, so a thread's lines are remembered until then.
"""

from collections import deque
from collections.abc import Callable
from contextlib import suppress


class Loan:
    """One thread's use of a task. There is no lock, as a garbage collection can log a call at any moment."""

    def __init__(self, unsettled: set["Loan"], parent: "Loan | None") -> None:
        self.unsettled = unsettled  # those of the block that lent the task
        self.parent = parent  # of the thread that started this one, which may be handing out others' jobs
        self.is_shared: bool | None = None
        self.marks: deque[Callable[[], None]] = deque()
        unsettled.add(self)

    def if_shared(self, mark: Callable[[], None]) -> None:
        """Call `mark` once it is known that this thread, or one above it, may have served other tasks."""
        self.marks.append(mark)
        self.pass_on()

    def settle(self, *, is_shared: bool) -> None:
        """The first verdict stands."""
        with suppress(KeyError):
            self.unsettled.remove(self)
            self.parent = self.parent and self.parent.nearest_suspect()
            self.is_shared = is_shared
            self.pass_on()

    def nearest_suspect(self) -> "Loan | None":
        loan: Loan | None = self
        while loan and loan.is_shared is False:
            loan = loan.parent
        return loan

    def pass_on(self) -> None:
        with suppress(IndexError):
            while self.is_shared is not None:
                mark = self.marks.popleft()
                if self.is_shared:
                    mark()
                elif suspect := self.nearest_suspect():
                    suspect.if_shared(mark)
