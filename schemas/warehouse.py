"""The warehouse's tables, by name. Its definitions, its comments and the data dictionary all come from here."""

from tieout.schemas import bills, logs, reconciliation, tasks
from tieout.schemas.table import Table

TABLES: dict[str, type[Table]] = {
    "task_costs": tasks.TaskCosts,
    "task_releases": tasks.TaskReleases,
    "spend": tasks.Spend,
    "task_doubts": tasks.TaskDoubts,
    "long_runs": tasks.LongRuns,
    "id_faults": tasks.IdFaults,
    "daily_reconciliation": reconciliation.DailyReconciliation,
    "coverage_gaps": reconciliation.CoverageGaps,
    "allocations": reconciliation.Allocations,
    "timestamp_ranges": reconciliation.TimestampRanges,
    "corrections": reconciliation.Corrections,
    "estimates": reconciliation.Estimates,
    "untagged_spend": reconciliation.UntaggedSpend,
    "owners": reconciliation.Owners,
    "restatements": reconciliation.Restatements,
    "ledger": bills.Ledger,
    "provider_usage": bills.Usage,
    "prices": reconciliation.Prices,
    "calls": logs.Calls,
    "call_counts": logs.CallCounts,
    "call_groups": logs.CallGroups,
    "repeated_usage": logs.RepeatedUsage,
    "activity": logs.Activity,
    "tool_calls": logs.ToolCalls,
    "outcomes": logs.Outcomes,
    "rejected_lines": logs.RejectedLines,
    "publication": reconciliation.Publication,
}

JOINED = {"calls"}  # stored as views of the others

METERED = "provider day scope_id scope_name api_key_id api_key_name model component"
TERMS = "service_tier speed inference_geo"
# The columns that tell a table's rows apart. Calls and `activity` have none, because two calls can be
# alike in all that is logged: their rows are counted against the lines that were loaded instead.
GRAINS = {
    "task_costs": "task_id",
    "task_releases": "task_id release",
    "spend": "task_id attempt day provider caller_id billed_model workspace api_key",
    "task_doubts": "provider day task_id doubt",
    "long_runs": "task_id",
    "id_faults": "kind task_id",
    "daily_reconciliation": "provider day",
    "coverage_gaps": "provider day cause model evidence action",
    "allocations": "provider day line_id workspace api_key_id task_id attempt caller_id method cause",
    "timestamp_ranges": "provider day task_id",
    "corrections": "provider day reason log_source payer since_minute",
    "estimates": "provider day model component task_id attempt caller_id api_key_id owner_labels reason",
    "untagged_spend": "provider day line_id reason caller_id model workspace api_key api_key_id owner_labels",
    "owners": "provider owner_labels",
    "restatements": "provider day seen_at previous_usd current_usd",
    "ledger": "provider day line_id",
    "provider_usage": f"{METERED} {TERMS} context_window starts_at ends_at",
    "prices": f"provider day model {TERMS} above_tokens",
    "call_groups": "day group_id",
    "repeated_usage": "day task_id attempt role run_id variant release labels source_file provider model",
    "tool_calls": "day task_id attempt role run_id variant release labels source_file tool",
    "outcomes": "day source_file source_line timestamp task_id result",
    "rejected_lines": "file line day reason",
}
