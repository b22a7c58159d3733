-- A row per attempt, day and way of being billed: the batch's calls, added up.
select
    group_of(shared) as group_id,
    unnest(shared),
    if(count(media_tokens) = 0, null, media_sum(string_agg(media_tokens, ','))) as media_tokens,
    count(*) as calls,
    min(timestamp) as first_at,
    max(timestamp) as last_at,
    if(shared.summed_prompts is null, min(prompt_tokens(priced_calls)), null) as smallest_prompt_tokens,
    if(shared.summed_prompts is null, max(prompt_tokens(priced_calls)), null) as largest_prompt_tokens,
    sum(columns([
        'input_tokens', 'cache_read_tokens', 'cache_write_tokens', 'cache_write_1h_tokens', 'output_tokens',
        'web_search_requests', 'tool_fees_usd'
    ]))
from priced_calls
group by shared
