"""The views and macros that are stored in the warehouse. Their SQL is in pipelines/warehouse/sql."""

from datetime import date
from typing import NamedTuple

from tieout.schemas.table import Instant, Names, Table, Usd, optional, required
from tieout.schemas.tasks import Spent


class Distribution(Table):
    field: str = required("What the tasks are grouped by: all, role, variant, release, model or week.")
    name: str = optional("The group. A week is named by its Monday. Null for tasks without the field.")
    n: int = required(
        "Number of tasks. One that several groups worked on counts in each, at that group's cost."
    )
    accepted: int = required("Tasks that were accepted.")
    rejected: int = required("Tasks that were rejected.")
    failed: int = required("Tasks that failed for good: their latest outcome is failed.")
    open: int = required("Tasks with no outcome yet.")
    exact: int = required("Tasks whose cost is exact.")
    approximate: int = required("Tasks whose cost is approximate. With exact and incomplete, they make n.")
    incomplete: int = required("Tasks with a call of unknown cost. While there are any, dollars are a floor.")
    estimated: int = required("Tasks with any dollars at list price.")
    mean: Usd = optional("Mean of the tasks' total_usd.")
    median: Usd = optional("Their median. Each percentile is sorted[min(n - 1, floor(p * n))].")
    p90: Usd = optional("Their 90th percentile.")
    p95: Usd = optional("Their 95th percentile.")
    p99: Usd = optional("Their 99th percentile.")
    max: Usd = optional("The dearest task's total_usd.")
    thin_percentiles: Names = required("The percentiles with fewer than 10 tasks at or above them.")
    skew_ratio: float = optional("Mean over median. Null where the median is zero.")
    stdev: float = optional("Sample standard deviation of the tasks' total_usd.")
    cost_per_accepted: Usd = optional("All spend, failures included, over accepted tasks. Null with none.")
    retry_share: float = optional("retry_usd over total_usd.")
    failed_usd: Usd = required("The part of total_usd spent on tasks that failed for good.")
    median_seconds: float = optional("Median of the tasks' duration_seconds.")
    p95_seconds: float = optional("Their 95th percentile.")
    max_seconds: float = optional("The longest.")
    mean_low: Usd = optional("mean, were each task at its low_usd.")
    mean_high: Usd = optional("mean, were each at its high_usd. Null where there is no bound.")
    median_low: Usd = optional("median, were each task at its low_usd.")
    median_high: Usd = optional("median, were each at its high_usd. Null where there is no bound.")
    p90_low: Usd = optional("p90, were each task at its low_usd.")
    p90_high: Usd = optional("p90, were each at its high_usd. Null where there is no bound.")
    p95_low: Usd = optional("p95, were each task at its low_usd.")
    p95_high: Usd = optional("p95, were each at its high_usd. Null where there is no bound.")
    p99_low: Usd = optional("p99, were each task at its low_usd.")
    p99_high: Usd = optional("p99, were each at its high_usd. Null where there is no bound.")
    max_low: Usd = optional("max, were each task at its low_usd.")
    max_high: Usd = optional("max, were each at its high_usd. Null where there is no bound.")
    cost_per_accepted_low: Usd = optional("cost_per_accepted, were each task at its low_usd.")
    cost_per_accepted_high: Usd = optional(
        "cost_per_accepted, were each at its high_usd. Null where there is no bound."
    )


class TaskMetrics(Spent, Distribution):
    """One row per group of tasks, over all time, without standing workloads. `metrics_by` takes a period."""


class Findings(Table):
    """One row per task or role that wasted money, and per row of `id_faults`. One dollar can be in several findings."""

    kind: str = required(
        "retry_storm, runaway_loop, no_cache_hits, cache_misses, hit_rate_fall, cost_jump, or as in `id_faults`."
    )
    task_id: str = optional("The task. Null for a finding about a role.")
    role: str = required("The role. For waste in a task, the one that spent most on it.")
    day: date = optional("The task's last day, or the last day of the role's week.")
    impact_usd: Usd = required("The dollars at stake.")
    evidence: str = required("What a person can check.")
    action: str = required("What to do about it.")


class TaskSpend(Table):
    """One row per amount in a task's total_usd, on the day that it was spent."""

    task_id: str = required("The task.")
    attempt: int = optional("The attempt. Null for tagged dollars with no logged calls.")
    day: date = optional("UTC day. Null for undated calls.")
    provider: str = optional("The provider. Null for a tool call's fee.")
    model: str = optional("The model, as billed or logged.")
    component: str = required("As in `ledger`, or tool_fees.")
    kind: str = required("For billed dollars, the method in `allocations`. Otherwise estimate or tool_fee.")
    usd: Usd = optional("Dollars of that kind. Null where the cost is unknown.")
    caller_id: int = optional("Which of the attempt's calls, as in `spend`.")
    workspace: str = optional("As in `allocations`.")
    api_key: str = optional("As in `allocations`.")


class StandingSpend(Table):
    """One row per standing workload and day of spend."""

    task_id: str = required("The workload's name.")
    day: date = optional("UTC day. Null for undated calls.")
    reconciled_usd: Usd = required("Billed dollars.")
    estimated_usd: Usd = required("List price of the calls that no bill covers.")
    tool_fees_usd: Usd = required("Third parties' tool fees.")
    total_usd: Usd = required("The three together.")


class Trials(Table):
    """One row per task and variant: the task's work under that variant, and how that work was judged."""

    task_id: str = required("The task. Standing workloads are left out.")
    variant: str = required("The variant.")
    outcome: str = required(
        "That of its last judged attempt. open where there is none, or only one that several variants share, "
        "or where its runs cannot be told apart."
    )
    first_attempt: int = optional("The number of its first attempt.")
    attempts: int = required("Number of distinct attempts.")
    runs: int = required(
        "How many runs or releases started it from its first attempt. The row has only the last that was judged."
    )
    may_be_rerun: bool = required(
        "Whether its first attempt went on after a verdict, with no new run or release, and was judged again."
    )
    first_at: Instant = optional("First activity, UTC.")
    last_at: Instant = optional("Last activity, UTC.")
    certainty: str = required(
        "unknown if one of its calls has no cost, exact if its task is and it is surely one run, or else approximate."
    )
    total_usd: Usd = required("What the work cost.")
    low_usd: Usd = required(
        "The low end of its share of the task's range, for only the last run if it may be a rerun."
    )
    high_usd: Usd = optional("The high end. Null where there is no bound.")


VIEWS: dict[str, type[Table]] = {
    "task_metrics": TaskMetrics,
    "findings": Findings,
    "task_spend": TaskSpend,
    "standing_spend": StandingSpend,
    "trials": Trials,
}


class Macro(NamedTuple):
    arguments: str
    description: str
    is_table: bool = False


PERIOD = "first_day := null, last_day := null"
MACROS = {
    "select_tasks": Macro(
        f"{PERIOD}, of_release := null, per_release := false, labelled := null",
        "The rows of `task_costs` whose last activity is in the period, without standing workloads. Given "
        "of_release or per_release, a task that ran under several releases comes from `task_releases`. Given "
        "labelled, as for `has_labels`, only the part of each task that has those labels.",
        is_table=True,
    ),
    "task_parts": Macro(
        f"field, {PERIOD}, of_release := null, labelled := null, per_release := false",
        "`select_tasks`, with a row for each task and value of the label `field`, which is in `name`. A part of a "
        "task has its own dollars and counts, and no top tool or dollars by method. Its outcome is the task's, "
        "or for a model or variant that of its last attempt.",
        is_table=True,
    ),
    "metrics_by": Macro(
        f"field, {PERIOD}, of_release := null, labelled := null",
        "The columns of `task_metrics` for a period, by any label, or by all or week.",
        is_table=True,
    ),
    "metrics": Macro(
        "tasks",
        "The same columns for any grouping. Give the name of a table or CTE with the columns of `task_costs` "
        "and a `name` to group by.",
        is_table=True,
    ),
    "findings_between": Macro(
        f"{PERIOD}, of_release := null, labelled := null", "`findings`, for a period.", is_table=True
    ),
    "standing_between": Macro(
        f"{PERIOD}, labelled := null", "`standing_spend`, for a period.", is_table=True
    ),
    "unplaced_between": Macro(
        PERIOD,
        "A period's rows of `allocations` that are on no task, with the columns that `label_of` reads. "
        "Those are their calls' and their owner's. `is_counted` says that calls with token counts are behind them.",
        is_table=True,
    ),
    "trials_by": Macro(
        f"field, {PERIOD}, of_release := null, labelled := null, part := 0, parts := 1",
        "`trials` for a period, with any label's value in `name` in place of the variant. To save memory, deal the "
        "tasks into `parts` and ask for each `part` in turn.",
        is_table=True,
    ),
    "call_waste": Macro(
        "tasks, since_day := null, until_day := null",
        "A row per model call of the tasks in a named table or CTE: its `usd` at the billed rates, and the "
        "`missed_tokens`, `missed_usd` and `cause` of a cache miss. Where `is_sure` is false, it may be no miss. "
        "Advice rests only on those where `is_firm` is true.",
        is_table=True,
    ),
    "gaps_between": Macro(PERIOD, "A period's `coverage_gaps`, with its `id_faults`.", is_table=True),
    "bill_totals": Macro(
        PERIOD,
        "`daily_reconciliation` added up by provider, and for all where provider is null, with the dollars "
        "that are owned, and the share that is unattributed and has no owner. "
        "Dollars are null where no day has a bill.",
        is_table=True,
    ),
    "label_of": Macro(
        "part, name",
        "A label's value on a row of `spend`. The name may also be role, variant, release, run_id, model, task_id, "
        "provider, workspace or api_key.",
    ),
    "has_labels": Macro(
        "part, pairs",
        "Whether a row of `spend` has all of some labels, such as [['team', 'search']]. An empty value asks for none.",
    ),
    "with_owner": Macro(
        "labels, logged_labels, owner_labels",
        "The labels of a row of `untagged_spend`, with an owner's for those that it lacks.",
    ),
    "usd_per": Macro("usd, n", "Dollars over a count, as a decimal. Null where the count is zero."),
    "certainty_of": Macro(
        "total_usd, doubted_usd, less_usd, more_usd, is_complete",
        "A struct of certainty, low_usd and high_usd, from a cost and the sums of its `task_doubts`.",
    ),
    "hit_rate": Macro("uncached, reads, writes", "Cache reads over all input, reads and writes included."),
    "negated_percentiles": Macro("amount", "An aggregate: the median, p90, p95 and p99 as a list, negated."),
    "agree": Macro(
        "one, other",
        "Whether two values are equal, or either is null. A bill leaves out what it does not split by.",
    ),
    "is_between": Macro("day, first_day, last_day", "Whether a day is in a period. A null end is open."),
    "usd_text": Macro("usd", "Dollars, for a sentence."),
}
