"""`[[budgets]]` and `[alerts]`."""

from tieout.schemas.config.section import Section


class Budget(Section):
    """Limits on all tasks, or on one role's."""


class Alerts(Section):
    """Where to report a failed night or a tripped gate."""
