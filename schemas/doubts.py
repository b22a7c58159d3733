"""Why a task's cost may not be what it shows."""

DOUBTS = {
    # Estimated: these are also the reasons in `estimates`.
    "missing_bill": "there is no bill for that provider and day",
    "past_watermark": "the calls came after the last moment that the bill covers",
    "collapsed_grouping": "the bill is one total, with no detail to match",
    "uncharged_tier": "the bill counts this tier but does not charge for it",
    "undated_calls": "the calls have no timestamp",
    "subscription": "the calls were made under a subscription, or the provider's counts do not bear them out",
    "another_account": "the bill is for the other calls, so these were probably made on another account",
    "partial_bill": "the bill covers only other hours of that day",
    "not_on_bill": "the bill has no line for these calls",
    "exceeds_bill": "the logs hold more than the bill, and nothing shows which calls it is for",
    # Unknown.
    "unpriced_model": "the cost is unknown until [[prices]] has the model",
    "unknown_usage": "the cost is unknown, because no token counts were logged",
    "unread_lines": "some of its log lines could not be read, and may be calls",
    "unknown_fee": "a call's tool_fees_usd is not an amount, so that fee is left out",
    # Billed, but perhaps to the wrong task.
    "fitted_by_time": "steps with no token counts were joined to the bill by time",
    "inferred_units": "the bill has no units, and the logs at list price do not meet it",
    "mixed_rates": "a bill line mixes calls at different prices, and the logs do not show which were which",
    "rounded_bill": "the bill is rounded to cents",
    "shared_tag": "other tasks' calls that name no key may have used this task's tagged key",
    "shared_worker": "some calls came from a thread that may have been working for other tasks",
    "possible_copies": "some calls look like copies of others",
    "untied_usage": "some calls failed, or their counts do not add up, or not all that they used can be read or priced",
    "merged_calls": "lines with one request id were counted once, and may be several calls",
    "cache_double_count": "logged input seems to include the cached tokens",
}
