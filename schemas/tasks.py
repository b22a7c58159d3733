"""What each task cost."""

from datetime import date
from enum import StrEnum

from tieout.schemas.table import Instant, Names, Table, Usd, labelled, one_of, optional, required

Certainty = StrEnum("Certainty", "exact approximate unknown")


class Task(Table):
    task_id: str = required("The task.")
    role: str = required("The first role that worked on it; `agent` where no line names one.")
    variant: str = optional("The first variant logged.")
    release: str = optional("The last release logged.")
    run_id: str = optional("The last run logged.")
    labels: str = labelled(
        "Each label's value on its outcome line, or else on its first call that has one; and lookups."
    )
    model: str = optional("The model that it spent most on, as model_key in `prices`.")
    outcome: str = required("accepted, rejected, failed, or open where none is logged.")
    outcome_at: Instant = optional("When that outcome was given, UTC, if its line says.")
    is_standing: bool = required(
        "A standing workload, left out of the distribution: most of its cost is tagged, and is spread over 7 "
        "days or more with no outcome, or 28 days or more with one."
    )
    is_complete: bool = required("False while any call has no known cost.")
    certainty: str = one_of(
        Certainty,
        "exact: billed dollars, on lines that bear the logs out. approximate: over 1% of total_usd is in doubt. "
        "unknown: some call has no cost, so total_usd is a floor.",
    )
    first_day: date = optional("First UTC day with any of its activity or spend.")
    first_at: Instant = optional("First activity, UTC.")
    last_at: Instant = optional("Last activity, UTC.")
    duration_seconds: float = optional("From the first logged step to the last, waits included.")
    attempts: int = required("Number of distinct attempts.")
    model_calls: int = required("Number of model calls, with or without token counts.")
    tool_calls: int = required("Number of tool calls.")
    top_tool: str = optional("The most-called tool.")
    top_tool_calls: int = optional("How often it was called.")


class Spent(Table):
    """What a task, or a group of tasks, used."""

    total_usd: Usd = required("reconciled_usd + estimated_usd + tool_fees_usd.")
    low_usd: Usd = required("The low end of a range that holds the true cost. total_usd, if that is exact.")
    high_usd: Usd = optional("The high end. Null where there is no bound.")
    doubts: Names = required("Why it is not exact: the sorted codes from `task_doubts`. Empty if it is.")
    reconciled_usd: Usd = required("Billed dollars, from `allocations`.")
    estimated_usd: Usd = required("List price of the calls that no bill covers, or covers yet.")
    tool_fees_usd: Usd = required("Third parties' tool fees, which are on no provider's bill.")
    input_usd: Usd = required("The part of total_usd spent on uncached input.")
    cache_read_usd: Usd = required("The part of total_usd spent on cache reads.")
    cache_write_usd: Usd = required("The part of total_usd spent on cache writes.")
    output_usd: Usd = required("The part of total_usd spent on output.")
    tools_usd: Usd = required("The part of total_usd spent on tools, the provider's own included.")
    other_usd: Usd = required("The rest of total_usd: other products, and lines with no token type.")
    retry_usd: Usd = required("The part of total_usd, of any type, spent on attempts before the last.")
    input_tokens: int = optional("Uncached input tokens. Null where no call has token counts.")
    cache_read_tokens: int = optional("Input tokens read from the prompt cache.")
    cache_write_tokens: int = optional("Input tokens written to the prompt cache.")
    output_tokens: int = optional("Output tokens.")
    cache_hit_rate: float = optional("Cache reads over all input tokens, reads and writes included.")


class TaskCosts(Spent, Task):
    """One row per task, over all its days, providers and attempts."""

    request_usd: Usd = required("The part of reconciled_usd placed by request id.")
    tag_usd: Usd = required("The part placed by a provider-side tag.")
    usage_usd: Usd = required("The part placed by logged tokens.")
    timestamp_usd: Usd = required("The part placed by time alone, which is the least certain.")
    timestamp_low_usd: Usd = required("A low figure for timestamp_usd.")
    timestamp_high_usd: Usd = required("A high figure for timestamp_usd.")


class TaskReleases(TaskCosts):
    """One row per release of each task that ran under several. A task's rows add up to its total_usd."""


class TaskDoubts(Table):
    """One row per task, provider, day and reason that its cost is in doubt. Small ones leave a task exact."""

    provider: str = optional("The provider.")
    day: date = optional("UTC day. Null for undated calls.")
    task_id: str = optional("The task. Null for all the calls that name none.")
    doubt: str = required("The reason, as a code.")
    doubted_usd: Usd = required("The part of total_usd that is estimated, fitted, inferred or in dispute.")
    less_usd: Usd = required("How much less the work may have cost.")
    more_usd: Usd = optional("How much more. Null where there is no bound.")


class IdFaults(Table):
    """One row per task whose id was used for several jobs, or was misspelt in an outcome."""

    kind: str = required("reused_task_id or unmatched_outcome.")
    task_id: str = required("The task.")
    role: str = required("Its role.")
    since_day: date = optional("The first day whose figures this bends.")
    day: date = optional("The task's last day.")
    impact_usd: Usd = required("The task's total_usd.")
    evidence: str = required("What a person can check.")
    action: str = required("What to do about it.")


class Spend(Spent):
    """One row per part of a task's cost: an attempt's day, by the role, model and labels of the calls behind it.

    A call that lacks a field or a label has its task's. A task's rows add up to its row in `task_costs`.
    """

    day: date = optional("UTC day of the bill, or of calls that are on none. Null for undated calls.")
    provider: str = optional("The provider. Null for tool calls.")
    task_id: str = required("The task.")
    attempt: int = optional("The attempt. Null for tagged dollars with no logged calls.")
    role: str = required("The calls' role.")
    variant: str = optional("Their variant.")
    release: str = optional("Their release.")
    run_id: str = optional("Their run.")
    model: str = optional("Their model, as model_key in `prices`.")
    workspace: str = optional("The project or workspace that was billed, by name where the bill has one.")
    api_key: str = optional("The key that was billed, by name where the bill has one.")
    labels: str = labelled("Their labels, and those that [[lookups]] add.")
    caller_id: int = optional("A number for the calls' own role, variant, release, run, model and labels.")
    billed_model: str = optional("The model as `task_spend` has it, for joining to that or to `allocations`.")
    first_at: Instant = optional(
        "Time of the first call. Like the counts, it is on the calls' dearest row of the day."
    )
    last_at: Instant = optional("Time of the last call.")
    model_calls: int = required("Number of model calls.")
    tool_calls: int = required("Number of tool calls.")
    attempt_outcome: str = required(
        "The outcome of this attempt under this variant. One that has none and was tried again has failed, unless "
        "the whole task is open."
    )
    certainty: str = one_of(
        Certainty, "The task's. So are `doubts`, and the range is this row's share of the task's."
    )
    is_complete: bool = required("False if any of the calls has no known cost.")


class LongRuns(Table):
    """One row per task of $0.25 or more in which one attempt called one model 10 times or more."""

    task_id: str = required("The task.")
    calls: int = required("Calls in its longest such run.")
    base_prompt_tokens: int = required("The shortest prompt of that run.")
    largest_prompt_tokens: int = required("The longest prompt of that run.")
    prompts_usd: Usd = required("What all the task's input cost, cache reads and writes included.")
    base_usd: Usd = required(
        "The part, by tokens, that sending each run's shortest prompt every time explains."
    )
    history_usd: Usd = required("The rest: re-sent history.")
    cached_usd: Usd = optional(
        "What the prompts would have cost with their cache misses mended. Null where it has few or none."
    )
