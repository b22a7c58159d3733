"""Where the bill and the logs meet."""

from datetime import date
from enum import StrEnum

from tieout.schemas.table import Instant, Table, Usd, labelled, one_of, optional, required

Status = StrEnum("Status", "final provisional missing")
Method = StrEnum("Method", "request tag usage timestamp none")
# docs/allocation.md says what each means.
Cause = StrEnum(
    "Cause",
    """
    missing_bill collapsed_grouping unlogged_usage untagged_calls no_usage_detail unbilled_usage overlapping_sources
    cache_double_count rate_difference account_charge unpriced_model unknown_usage undated_calls rejected_lines
    unmatched_model reused_request_id owned restated time_zone rounding unexplained
    """,
)


class ProviderDay(Table):
    provider: str = required("The provider's name in the config, or the seller that the calls name.")
    day: date = required("UTC day of the bill.")


class Prices(Table):
    """One row per list price in use: a model on a day, at a tier, speed, region and prompt size."""

    provider: str = optional("The provider.")
    day: date = optional("UTC day. Null for the prices of undated calls.")
    model: str = optional("Model id, as logged or billed.")
    model_key: str = optional(
        "The model without dates, prefixes and aliases: what logs and bills are matched on."
    )
    service_tier: str = optional("Service tier; null is priced as standard.")
    speed: str = optional("Speed; null is priced as standard.")
    inference_geo: str = optional("Region; null is priced as global.")
    above_tokens: int = required("The price holds for prompts longer than this; 0 for the base price.")
    up_to_tokens: int = optional("And for prompts up to this length. Null for no limit.")
    input_usd: Usd = optional("Dollars per uncached input token. Null where there is no price.")
    cache_read_usd: Usd = optional("Dollars per token read from the cache.")
    cache_write_usd: Usd = optional("Dollars per token written to the short-lived cache.")
    cache_write_1h_usd: Usd = optional("Dollars per token written to the long-lived cache.")
    output_usd: Usd = optional("Dollars per output token.")
    web_search_usd: Usd = optional("Dollars per search.")
    media_usd: str = optional(
        "JSON object of dollars per audio, image or video token, by component, where those have prices of their own."
    )
    top_markup: float = required("The most that speed, region and prompt size can multiply these prices by.")
    left_out: str = optional("What else the model charges for, which these prices do not cover.")


class Corrections(ProviderDay):
    """One row per set of a day's logged calls that the provider's counts show to be other than they were logged."""

    reason: str = required(
        "Off the bill: subscription, another_account or partial_bill. At another time: time_zone or late_batch (for "
        "batch calls alone). No work at all: copies, likely_copies (by the logs alone), or the cached tokens inside "
        "input, doubled_reads or doubled_cache."
    )
    log_source: str = optional("The calls are those of this source. Null for any.")
    payer: str = optional("They name this key or scope. Null for any.")
    since_minute: int = required("They were logged from this minute of the day.")
    until_minute: int = required("And before this one, up to 1440.")
    shift_hours: int = required("The provider counted them this many hours after their timestamps.")
    is_from_next_day: bool = required("The day has no bill to go by, and the next day's shows this.")


class Allocations(ProviderDay):
    """One row per bill line, key, attempt, kind of call and method or cause. A line's rows add up to it exactly."""

    line_id: int = required("The line in `ledger`, within the provider and day.")
    api_key_id: str = optional("The key that ran up these dollars, from the bill or the usage report.")
    model: str = optional("The line's model.")
    component: str = required("The line's component.")
    task_id: str = optional("The task charged. Null if unattributed.")
    attempt: int = optional("The attempt charged. Null if unattributed, or tagged with no logged calls.")
    caller_id: int = optional(
        "Which of the attempt's calls, as in `spend`. Null where no call is behind the dollars."
    )
    workspace: str = optional("The project or workspace, by name where the bill has one.")
    api_key: str = optional("The key, by name where the bill has one.")
    owner_labels: str = optional("For the cause `owned`, the owner's labels, as a JSON object.")
    method: str = one_of(Method, "How it was placed: request, tag, usage, timestamp, or none.")
    cause: str = one_of(Cause, "Why it is unattributed, as in `coverage_gaps`.", nullable=True)
    allocated_usd: Usd = required("Billed dollars.")


class TimestampRanges(ProviderDay):
    """One row per task and day with dollars placed by time: how far they can be trusted."""

    task_id: str = required("The task.")
    allocated_usd: Usd = required("The task's `allocations` by the timestamp method.")
    low_usd: Usd = required("A low figure for what that work cost.")
    high_usd: Usd = required("A high figure.")


class Estimates(Table):
    """One row per attempt, kind of call, day and component whose cost is not billed money, and reason why.

    Calls with no task are also told apart by key and owner.
    """

    provider: str = optional("The provider that the calls went to.")
    day: date = optional("UTC day of the calls. Null if undated.")
    model: str = optional("Model id, as logged.")
    component: str = required("As in `ledger`, or tool_fees for logged fees that no bill line covers.")
    task_id: str = optional("The task. Null where the calls name none.")
    attempt: int = required("The attempt.")
    caller_id: int = optional("Which of the attempt's calls, as in `spend`.")
    api_key_id: str = optional("For calls with no task, the one key that their lines or their source name.")
    owner_labels: str = optional(
        "For calls with no task, the labels of their key's or scope's owner, as a JSON object."
    )
    reason: str = required("Why: one of the codes in `task_doubts`, or logged_fee.")
    estimated_usd: Usd = optional(
        "List price, or the logged fee. Calls that a day's bill leaves out are at its billed rate. Null where unknown."
    )


class UntaggedSpend(Table):
    """One row per kind of call that names no task, and bill line or reason that it is on none."""

    provider: str = optional("The provider. Null for a tool call's fee.")
    day: date = optional("UTC day of the bill, or of calls that are on none. Null for undated calls.")
    line_id: int = optional("The line in `ledger`. Null for estimates and tool fees.")
    component: str = optional("That line's component.")
    reason: str = optional("Why the calls are on no line, as in `estimates`.")
    caller_id: int = required("As in `spend`.")
    role: str = optional("The calls' role.")
    variant: str = optional("Their variant.")
    release: str = optional("Their release.")
    run_id: str = optional("Their run.")
    model: str = optional("Their model, as model_key in `prices`.")
    workspace: str = optional("As in `allocations`.")
    api_key: str = optional("As in `allocations`.")
    api_key_id: str = optional("As in `allocations` or `estimates`.")
    labels: str = labelled("Their labels, and those that [[lookups]] add.")
    logged_labels: str = labelled("The same, without the lookups.")
    owner_labels: str = optional("The labels of their key's or scope's owner, as a JSON object.")
    is_fitted: bool = required("Whether they have no token counts, and were placed by time.")
    reconciled_usd: Usd = required("Billed dollars, which are part of `unattributed_usd`.")
    total_usd: Usd = required("Those, or else the estimate or the fee. 0 where the cost is unknown.")
    low_usd: Usd = required("The low end of total_usd, by its share of the day's `task_doubts` with no task.")
    high_usd: Usd = optional("The high end. Null where there is no bound.")


class Owners(Table):
    """One row per provider and owner in the config, whether or not it has spent anything."""

    provider: str = required("The provider.")
    owner_labels: str = required("Its labels and those that [[lookups]] give them, as a JSON object.")


class DailyReconciliation(ProviderDay):
    """One row per provider and day. billed_usd = attributed_usd + unattributed_usd, exactly."""

    status: str = one_of(Status, "final, provisional (the provider may still revise it) or missing.")
    billed_usd: Usd = optional("The day's bill. Null if missing; 0 for a quiet day.")
    attributed_usd: Usd = required("The part placed on tasks.")
    unattributed_usd: Usd = required("The rest, which `coverage_gaps` explains.")
    estimated_usd: Usd = required(
        "List price of the day's calls that no bill covers. Not part of billed_usd."
    )
    covers_until: Instant = optional(
        "Where the bill stops short of midnight, the last moment that it covers."
    )
    problem: str = optional("Why the bill is missing, or why its latest pull failed.")
    notes: str = optional("What was left out of the bill, or could be read only coarsely.")
    has_failed: bool = required("Whether its latest pull failed.")


class CoverageGaps(Table):
    """One row per finding. A day's unattributed_usd add up to the same column of `daily_reconciliation`."""

    provider: str = optional("The provider. Null for findings about logs that name none.")
    day: date = optional("UTC day. Null for undated lines.")
    cause: str = one_of(Cause, "The kind of gap.")
    model: str = optional("The model, where the finding is about one.")
    unattributed_usd: Usd = required("Billed dollars that this finding keeps off tasks.")
    impact_usd: Usd = optional("Size of a finding that is not unattributed money. Null where unknown.")
    evidence: str = required("What a person can check.")
    action: str = required("What to do about it.")
    likely_setting: str = optional(
        "The value that would settle it in the config: an `unmatched_model`'s alias, or a `rate_difference`'s discount."
    )


class Restatements(ProviderDay):
    """One row per time that a completed day's bill came back with another total."""

    previous_usd: Usd = required("The total before.")
    current_usd: Usd = required("The total after.")
    seen_at: Instant = required("When the new total was pulled, UTC.")


class Publication(Table):
    """One row, which says which build of the warehouse a connection is reading."""

    published_at: Instant = required("When it was built, UTC.")
    fingerprints: str = required("JSON digests of the inputs, by which the next run tells what changed.")
