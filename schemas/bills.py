"""What a provider says: dollars in the ledger, units in the usage report."""

from datetime import date

from tieout.schemas.table import Instant, Quantity, Table, Usd, optional, required

MEDIA = ("audio", "image", "video")
MEDIA_COMPONENTS = tuple(f"{base}_{medium}" for base in ("input", "cache_read", "output") for medium in MEDIA)
TOKEN_COMPONENTS = ("input", "cache_read", "cache_write", "cache_write_1h", "output", *MEDIA_COMPONENTS)
TOOL_COMPONENTS = ("web_search", "file_search", "code_execution")
COMPONENTS = (*TOKEN_COMPONENTS, "tokens", *TOOL_COMPONENTS, "other", "account_charge", "total")


class Metered(Table):
    """The dimensions of a charge. Null means that the provider does not say."""

    provider: str = required("The provider's name in the config.")
    day: date = required("UTC day of the charge.")
    scope_id: str = optional("Project or workspace. Equal to scope_name where the bill has only a name.")
    scope_name: str = optional("Name of the project or workspace.")
    api_key_id: str = optional(
        "API key's id, never its secret. Equal to api_key_name where the bill has only a name."
    )
    api_key_name: str = optional("Name of the API key.")
    model: str = optional("Model id, as the provider spells it.")
    component: str = required(
        "What was bought: input (uncached), cache_read, cache_write (short-lived), cache_write_1h (long-lived), "
        "output, tokens (of any type), web_search, file_search, code_execution, other (another product), "
        "input, cache_read or output with _audio, _image or _video after it, "
        "account_charge (tax, credits, fees) or total (an aggregate with no detail).",
        isin=COMPONENTS,
    )
    service_tier: str = optional("standard, batch, flex, priority, or another tier as the provider names it.")
    speed: str = optional("standard or fast.")
    inference_geo: str = optional("global, or the region that inference was pinned to.")
    context_window: str = optional(
        "short, or long past the model's long-context threshold.", isin=("short", "long")
    )


class Ledger(Metered):
    """One row per bill line."""

    line_id: int = required("Number of the line within its provider and day.", ge=1)
    line_item: str = optional("The provider's own words for the line.")
    request_id: str = optional("The one request that the line charges for, where the bill is that fine.")
    task_tag: str = optional(
        "A provider-side tag that names the task: a session id or a cost-allocation tag."
    )
    last_day: date = optional(
        "Where the line is for several days' usage, the last of them. `day` is the first."
    )
    quantity: Quantity = optional("Units billed, where the bill says: single tokens, or calls of a tool.")
    list_usd: Usd = optional("The charge before discounts, where the bill says.")
    billed_usd: Usd = required("The charge. Negative for a credit.")
    rounding_usd: Usd = optional("How far the provider's own rounding may have moved the charge.", ge=0)
    original_currency: str = optional("The bill's currency, where it is not USD.")
    original_amount: Quantity = optional("The charge in that currency, before the configured rate.")


class Usage(Metered):
    """One row per time bucket and thing that the provider counted."""

    starts_at: Instant = required("Start of the bucket, UTC.")
    ends_at: Instant = required("End of the bucket, exclusive.")
    quantity: Quantity = required("Units counted: single tokens, or calls of a tool.", ge=0)
    requests: int = optional("Model calls behind the count. Repeated on each component of one count.", ge=0)
