"""From the store to the published tables: every stage, in order, with what it reads and writes.

A table that is in `schemas.warehouse.TABLES` is published. The others last only for the run.
"""

from tieout.pipelines.warehouse import audits, corrections, marts, reconciling, staging
from tieout.pipelines.warehouse.stage import Stage, writers
from tieout.schemas.warehouse import TABLES

words = str.split

STAGES = (
    Stage(
        "plan",
        "List the days whose bills or logs changed.",
        reads=[],
        writes=["changed_days", "outcome_days", "rejected_days"],
        run=staging.load_plan,
    ),
    Stage(
        "bills",
        "Load what providers billed and counted.",
        reads=["stored_bills", "changed_days"],
        writes=["ledger", "provider_usage", "restatements", "bill_days", "billed_purchases", "billed_names"],
        run=staging.load_bills,
        replaces="changed_days",
    ),
    Stage(
        "logs",
        "Load each logged call, step and tool call once, at list price.",
        reads=["stored_logs", "changed_days", "bill_days", "billed_purchases", "billed_names"],
        writes=words("calls call_counts call_groups activity tool_calls logged_prices loaded_lines"),
        run=staging.load_logs,
        replaces="changed_days",
    ),
    Stage(
        "outcomes",
        "Load the outcomes, and the lines that could not be read.",
        reads=["stored_logs", "outcome_days"],
        writes=["outcomes", "rejected_lines"],
        run=staging.load_outcomes,
        replaces="outcome_days",
    ),
    Stage(
        "prices",
        "List the prices in use.",
        reads=["changed_days", "billed_purchases", "billed_names", "logged_prices"],
        writes=["prices", "model_keys"],
        run=staging.load_prices,
        replaces="changed_days",
    ),
    Stage(
        "screen",
        "Where a day's logs do not meet its bill, look for the calls that the bill is for.",
        reads=["bill_days", "ledger", "provider_usage", "prices", "model_keys", "calls", "call_groups"],
        writes=["corrections", "corrected_days", "repriced_days"],
        run=corrections.screen_logs,
    ),
    Stage(
        "reach",
        "List the days to reconcile again, and those around them that they depend on.",
        reads=["corrections", "corrected_days", "repriced_days"],
        writes=["target_days", "context_days"],
        run=corrections.list_reach,
    ),
    Stage(
        "named",
        "Set apart the calls whose request id is on a bill line.",
        reads=words("context_days bill_days ledger calls call_groups activity prices"),
        writes=["requested_calls", "unnamed_calls", "open_activity", "unnamed_groups"],
        run=reconciling.find_named_calls,
    ),
    Stage(
        "correct",
        "Move, or take off the bill, the calls that `corrections` names.",
        reads=words("""
            target_days context_days bill_days corrections calls call_groups unnamed_calls unnamed_groups prices
        """),
        writes=["open_calls", "open_groups", "corrected_calls", "copies", "repeated_usage"],
        run=reconciling.correct_calls,
        replaces="target_days",
    ),
    Stage(
        "charges",
        "Cut each bill line into a charge for each key, with its units and its tag.",
        reads=words("""
            context_days bill_days ledger provider_usage prices model_keys call_groups open_groups open_calls activity
        """),
        writes=["charges", "counts", "line_counts", "implied_rates", "unlisted_names"],
        run=reconciling.cut_charges,
    ),
    Stage(
        "request",
        "Give a charge for one request to the call that logged its id.",
        reads=["target_days", "context_days", "charges", "requested_calls", "call_groups", "activity"],
        writes=["request_allocations", "merged_charges", "open_charges"],
        run=["request_allocations", "merged_charges", "open_charges"],
    ),
    Stage(
        "claims",
        "Add up the other calls into claims on the bill.",
        reads=["bill_days", "open_groups", "open_charges", "prices", "unlisted_names"],
        writes=["claims", "attempt_units"],
        run=["attempt_usage", "call_terms", "attempt_units", "claims"],
    ),
    Stage(
        "match",
        "Find the charges that pay for each claim.",
        reads=words("context_days claims open_charges open_calls call_groups provider_usage model_keys"),
        writes=["matches", "matched_charges", "matched_claims", "charge_lookups", "idle_charges"],
        run=reconciling.match_claims,
    ),
    Stage(
        "usage",
        "Share what each claim covers among its attempts, by logged units.",
        reads=["target_days", "matches", "matched_charges", "claims", "attempt_units"],
        writes=["claim_amounts", "usage_allocations"],
        run=reconciling.place_by_usage,
    ),
    Stage(
        "tag",
        "Give the rest of a tagged charge to its task.",
        reads=["target_days", "open_charges", "claims", "claim_amounts", "attempt_units", "activity"],
        writes=["tag_allocations"],
        run=["tag_allocations"],
    ),
    Stage(
        "timestamp",
        "Share what is left among the steps that have no token counts, by time.",
        reads=words("""
            stored_bills target_days context_days bill_days provider_usage model_keys calls call_groups
            activity open_calls open_activity matched_charges charge_lookups unlisted_names claims
            claim_amounts
        """),
        writes=["timestamp_allocations", "timestamp_ranges", "step_results"],
        run=reconciling.place_by_time,
        replaces="target_days",
    ),
    Stage(
        "remainder",
        "Name the cause of each dollar that is still unplaced.",
        reads=words("""
            target_days bill_days matched_charges matched_claims timestamp_allocations calls call_groups
            rejected_lines model_keys
        """),
        writes=["remainder_allocations", "leftovers", "untagged_charges", "doubled_cache"],
        run=["untagged_charges", "doubled_cache", "leftovers", "remainder_allocations"],
    ),
    Stage(
        "allocations",
        "Put every method's dollars back on their bill lines.",
        reads=words("""
            target_days charges merged_charges request_allocations tag_allocations usage_allocations
            timestamp_allocations remainder_allocations
        """),
        writes=["allocations"],
        run=reconciling.gather_allocations,
        replaces="target_days",
    ),
    Stage(
        "estimates",
        "Value the logged work that no bill covers.",
        reads=words("""
            target_days bill_days open_charges matched_claims attempt_units step_results open_activity
            claim_amounts doubled_cache implied_rates
        """),
        writes=["estimates", "judged_claims", "billed_rates"],
        run=reconciling.estimate,
        replaces="target_days",
    ),
    Stage(
        "doubts",
        "Say how far each task's figure could be from the truth, and why.",
        reads=words("""
            target_days bill_days billed_rates matched_claims matched_charges judged_claims claim_amounts
            attempt_units doubled_cache estimates timestamp_ranges copies step_results calls unnamed_calls model_keys
            tool_calls timestamp_allocations idle_charges open_activity rejected_lines allocations
            charges tag_allocations
        """),
        writes=["task_doubts"],
        run=reconciling.find_doubts,
        replaces="target_days",
    ),
    Stage(
        "days",
        "Add up each provider's day.",
        reads=["target_days", "bill_days", "allocations", "estimates", "corrections"],
        writes=["daily_reconciliation", "disputed_sellers"],
        run=marts.add_up_days,
    ),
    Stage(
        "gaps",
        "Explain each difference between the bills and the logs.",
        reads=words("""
            target_days bill_days daily_reconciliation disputed_sellers restatements provider_usage counts
            line_counts model_keys allocations estimates calls call_groups activity open_groups open_activity
            rejected_lines matched_charges untagged_charges leftovers judged_claims doubled_cache step_results
            corrections corrected_calls copies
        """),
        writes=["coverage_gaps"],
        run=marts.find_gaps,
        replaces="target_days",
    ),
    Stage(
        "tasks",
        "Add up each task that the changed days touch.",
        reads=words("""
            stored_logs task_changes changed_days task_doubts allocations estimates
            timestamp_ranges repeated_usage calls call_groups activity tool_calls outcomes prices
        """),
        writes=["task_costs", "task_releases", "long_runs", "spend"],
        run=marts.add_up_tasks,
    ),
    Stage(
        "untagged",
        "Give the dollars of calls that name no task their labels and ranges.",
        reads=words("""
            target_days context_days ledger allocations estimates task_doubts call_groups activity tool_calls prices
        """),
        writes=["untagged_spend", "owners"],
        run=marts.add_up_untagged,
    ),
    Stage(
        "ids",
        "Find the task ids that were reused, or misspelt in an outcome.",
        reads=["task_costs", "task_releases", "outcomes", "call_groups", "activity"],
        writes=["id_faults"],
        run=marts.find_id_faults,
    ),
    Stage(
        "audits",
        "Refuse to publish figures that do not add up, or a table that breaks its grain.",
        reads=[
            "changed_days",
            "outcome_days",
            "target_days",
            "loaded_lines",
            *sorted(TABLES.keys() - {"publication"}),
        ],
        writes=[],
        run=audits.require_clean_audits,
    ),
)


def lineage() -> dict[str, set[str]]:
    """For each published table, the published tables and the parts of the store that its stage draws on."""
    written = writers(STAGES)

    def sources(stage: Stage) -> set[str]:
        direct = {table for table in stage.reads if table in TABLES or table.startswith("stored_")}
        earlier = {
            written[table].name: written[table] for table in set(stage.reads) - direct if table in written
        }
        return direct.union(*(known[name] for name in earlier))

    known: dict[str, set[str]] = {}
    for stage in STAGES:
        known[stage.name] = sources(stage)
    return {table: known[stage.name] for table, stage in written.items() if table in TABLES}
