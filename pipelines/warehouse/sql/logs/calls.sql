-- A row per call: its own counts, and what it shares with its group. Wide rows take twice as long to write.
-- Joining by day too lets a query for a few groups skip the rest of history.
select
    own.* exclude (day),
    shared.* exclude (
        input_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, output_tokens, media_tokens,
        web_search_requests, tool_fees_usd
    )
from call_counts as own
join call_groups as shared on own.group_id = shared.group_id and own.day = coalesce(shared.day, date '0001-01-01')
