"""What each task cost."""

from tieout.schemas.table import Instant, Table, Usd, optional, required


class TaskCosts(Table):
    """One row per task, over all its days, providers and attempts."""

    task_id: str = required("The task.")
    role: str = required("The first role that worked on it; `agent` where no line names one.")
    variant: str = optional("The first variant logged.")
    release: str = optional("The last release logged.")
    run_id: str = optional("The last run logged.")
    outcome: str = required("accepted, rejected, failed, or open where none is logged.")
    first_at: Instant = optional("First activity, UTC.")
    last_at: Instant = optional("Last activity, UTC.")
    attempts: int = required("Number of distinct attempts.")
    model_calls: int = required("Number of model calls, with or without token counts.")
    tool_calls: int = required("Number of tool calls.")
    input_tokens: int = optional("Uncached input tokens. Null where no call has token counts.")
    cache_read_tokens: int = optional("Input tokens read from the prompt cache.")
    cache_write_tokens: int = optional("Input tokens written to the prompt cache.")
    output_tokens: int = optional("Output tokens.")
    reconciled_usd: Usd = required("Billed dollars: the sum of the task's `allocations`.")
    request_usd: Usd = required("The part of reconciled_usd placed by request id.")
    tag_usd: Usd = required("The part placed by a provider-side tag.")
    usage_usd: Usd = required("The part placed by logged tokens.")
    timestamp_usd: Usd = required("The part placed by time alone, which is the least certain.")
    timestamp_low_usd: Usd = required("A low figure for timestamp_usd.")
    timestamp_high_usd: Usd = required("A high figure for timestamp_usd.")
    estimated_usd: Usd = required("List price of the calls that no bill covers, or covers yet.")
    tool_fees_usd: Usd = required("Third parties' tool fees, which are on no provider's bill.")
    total_usd: Usd = required("reconciled_usd + estimated_usd + tool_fees_usd.")
    retry_usd: Usd = required("The part of total_usd spent on attempts before the last.")
    is_complete: bool = required("False while any call has no known cost.")
