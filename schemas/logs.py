"""What the team's logs say."""

from datetime import date

from tieout.schemas.table import Instant, Table, Usd, optional, required


class Tasked(Table):
    """The task that some logged work belongs to."""

    day: date = optional("UTC day. Null where the line has no timestamp.")
    task_id: str = optional("The task. Null where the line names none.")
    attempt: int = required("Which try at the task; 1 where the line does not say.")
    role: str = optional("The kind of worker: the line's role, or else its agent.")
    run_id: str = optional("The run that the work was part of.")
    variant: str = optional("The kind of task.")
    release: str = optional("The version of the agent.")
    labels: str = optional(
        "The labels that were logged, as a JSON object. `spend` has them with all the others."
    )
    source_file: str = required("The log file, as it was named when the line was read.")


class Logged(Tasked):
    """One line of a log."""

    timestamp: Instant = optional("When it happened, UTC.")
    source_line: int = required("Line number in that file.")


class Routed(Table):
    """Where on a bill a call should be."""

    provider: str = optional("The provider whose bill should hold the call.")
    model: str = optional("Model id, as logged.")
    scope_id: str = optional("Project or workspace, if logged.")
    api_key_id: str = optional("API key's id, if logged.")
    source_scopes: str = optional(
        "JSON list of the only scopes that the log source uses, if the config says."
    )
    source_keys: str = optional("JSON list of the only keys that the log source uses, if the config says.")
    is_subscription: bool = required("The call was made under a subscription, so it is on no bill.")


class Served(Table):
    """Where calls were logged, and on what terms they were served."""

    log_source: str = required("The `[[logs]]` entry that gave the calls: its first path and its format.")
    service_tier: str = optional(
        "standard, batch, flex, priority or another tier, if logged. peak or off-peak where the hour sets the price."
    )
    speed: str = optional("standard or fast, if logged.")
    inference_geo: str = optional("global or a region, if logged.")


class Counted(Table):
    """What calls used."""

    input_tokens: int = optional("Uncached input tokens.")
    cache_read_tokens: int = optional("Input tokens read from the prompt cache.")
    cache_write_tokens: int = optional("Input tokens written to the prompt cache.")
    cache_write_1h_tokens: int = optional("The long-lived part of cache_write_tokens.")
    output_tokens: int = optional("Output tokens, reasoning included.")
    # One column for them all, since few calls have any and an empty column still costs time.
    media_tokens: str = optional(
        "JSON object of the audio, image and video tokens that are part of the input, cache-read and output counts, "
        'such as `{"input_audio": 40, "cache_read_image": 8, "output_image": 272}`. Null where there are none.'
    )
    web_search_requests: int = optional("Searches that the provider ran.")
    tool_fees_usd: Usd = optional("Tool fees, as logged.")


class Identified(Table):
    request_id: str = optional("The call's id, if logged.")


class Merged(Table):
    id_reuse: str = optional(
        "`apart` where other calls have the same id, and `merged` where lines with its id may not all be its copies."
    )


class Doubted(Table):
    usage_doubt: str = optional("Why the call's counts or their price are in doubt. Null where they are not.")
    has_shared_worker: bool = optional("True where its thread may have been working for another task.")
    has_bad_fee: bool = optional("True where the line has a tool_fees_usd that is not an amount.")
    summed_prompts: int = optional("How many prompts the counts add up, where they are more than one's.")


class LogLines(Doubted, Identified, Counted, Served, Routed, Logged):
    """One row per line that was read, copies included. This is what the store keeps."""

    kind: str = required(
        "call, activity (work that may not be a model call), tool, outcome, event, span or rejected."
    )
    filed_day: date = required("The day whose folder holds the row: `day`, or 0001-01-01 if undated.")
    log_id: int = required("The log's number in the store's manifest.")
    log_head: str = required("Digest of the log's first line, which its copies share.")
    key_hash: int = required(
        "Hash of what identifies the line, or of a span's trace, for finding others quickly."
    )
    task_rank: int = optional(
        "Of a call's copies, the lowest names the task. Null, where a line names it outright, is 0."
    )
    revision: int = optional("Of a call's copies, the highest gives the counts. Null is 0.")
    names_provider: bool = optional(
        "`provider` is the line's own, and not its source's. Null in lines stored by 0.1.0."
    )
    trace_id: str = optional("A span's trace.")
    span_id: str = optional("A span's id within its trace.")
    parent_span_id: str = optional("The span that it is inside.")
    tool: str = optional("Name of the tool called.")
    result: str = optional("An outcome's result, as logged.")
    reason: str = optional("Why the line was rejected.")


class Alike(Doubted, Merged):
    """What else the calls of one group have in common."""

    log_head: str = optional("Digest of the log's first line, which tells apart logs that had one file name.")
    above_tokens: int = required("The long-context threshold that the prompt passed, or 0.")
    other_calls: int = optional(
        "Where `id_reuse` is `merged`, how many of a call's lines may be other calls."
    )


class Priced(Table):
    list_usd: Usd = optional(
        "The call at list price: an estimate, not a charge. Null where there is no price."
    )


class Calls(Priced, Alike, Identified, Counted, Served, Routed, Logged):
    """One row per logged model call that carries its usage. Copies of a call are merged."""


class CallCounts(Priced, Identified, Counted):
    """One row per call, with only what is its own. Query `calls`, which joins this to `call_groups`."""

    group_id: int = required("The call's row of `call_groups`.")
    day: date = required("UTC day, or 0001-01-01 where the line has no timestamp.")
    timestamp: Instant = optional("When it happened, UTC.")
    source_line: int = required("Line number in its log file.")


class CallGroups(Alike, Counted, Served, Routed, Tasked):
    """One row per attempt, day and way of being billed: `calls`, added up for reconciliation."""

    group_id: int = required("Tells the group from the others of its day.")
    may_bill_earlier: bool = required(
        "The calls may be on the day before's bill: just after midnight, or batch."
    )
    may_bill_later: bool = required(
        "The calls may be on the next day's bill: just before midnight, or batch."
    )
    is_past_watermark: bool = required("The calls came after the last moment that the bill covers.")
    calls: int = required("Number of calls.")
    first_at: Instant = optional("Time of the first call.")
    last_at: Instant = optional("Time of the last call.")
    smallest_prompt_tokens: int = optional("The shortest prompt, cache reads and writes included.")
    largest_prompt_tokens: int = optional("The longest prompt. Both are null if a line adds up several.")


class RepeatedUsage(Tasked):
    """One row per attempt and day with copies or doubled counts, which `calls` holds and `task_costs` leaves out."""

    provider: str = optional("The provider.")
    model: str = optional("Model id, as logged.")
    calls: int = required("Calls that the bill shows to be copies.")
    input_tokens: int = required(
        "Their uncached input, and cached tokens that other calls counted as input too."
    )
    cache_read_tokens: int = required("The copies' cache reads.")
    cache_write_tokens: int = required("Their cache writes.")
    output_tokens: int = required("Their output.")


class Activity(Merged, Identified, Routed, Logged):
    """One row per logged step that has no token counts. These are joined to the bill by time."""

    is_model_call: bool = required("The line names a model, or an action that reads like a model call.")
    tool_fees_usd: Usd = optional("A fee logged on a model call, which may be for the provider's own tool.")


class ToolCalls(Tasked):
    """One row per attempt, day and tool."""

    tool: str = optional("Name of the tool.")
    caller_id: int = required("As in `spend`.")
    calls: int = required("Number of calls.")
    tool_fees_usd: Usd = required("Logged fees, or the configured price for calls that logged none.")
    first_at: Instant = optional("Time of the first call.")
    last_at: Instant = optional("Time of the last call.")


class Outcomes(Logged):
    """One row per logged outcome. The latest of a task's known outcomes is the one that counts."""

    result: str = required("The result, as logged.")
    outcome: str = optional("accepted, rejected or failed. Null for a result that the config does not map.")
    read_order: int = required(
        "Among the task's outcomes with the same timestamp, or none: 1 for the first read, and so on."
    )


class RejectedLines(Table):
    """One row per log line that could not be read. Only its day and task are kept."""

    file: str = required("The log file.")
    line: int = required("Line number.")
    reason: str = required("What is wrong with it.")
    day: date = optional("UTC day, where the line's timestamp could be read.")
    task_id: str = optional("The task whose cost may lack the line, where that could be read.")
