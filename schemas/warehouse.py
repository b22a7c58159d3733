"""The warehouse's tables, by name. Its definitions, its comments and the data dictionary all come from here."""

from tieout.schemas import bills, logs, reconciliation, tasks
from tieout.schemas.table import Table

TABLES: dict[str, type[Table]] = {
    "task_costs": tasks.TaskCosts,
    "task_releases": tasks.TaskReleases,
    "long_runs": tasks.LongRuns,
    "daily_reconciliation": reconciliation.DailyReconciliation,
    "coverage_gaps": reconciliation.CoverageGaps,
    "allocations": reconciliation.Allocations,
    "timestamp_ranges": reconciliation.TimestampRanges,
    "estimates": reconciliation.Estimates,
    "restatements": reconciliation.Restatements,
    "ledger": bills.Ledger,
    "provider_usage": bills.Usage,
    "prices": reconciliation.Prices,
    "calls": logs.Calls,
    "call_groups": logs.CallGroups,
    "activity": logs.Activity,
    "tool_calls": logs.ToolCalls,
    "outcomes": logs.Outcomes,
    "rejected_lines": logs.RejectedLines,
    "publication": reconciliation.Publication,
}
