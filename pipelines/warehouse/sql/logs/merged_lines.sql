-- A row per repeated line, from all its copies. The copy with the largest usage gives the counts, unless a format knows
-- better. The earliest copy that has a field gives the field, but a task named outright beats one that a format assumed.
-- Empty without rows in: repeated_lines
with copies as (
    select
        *,
        line_key(request_id, task_id, log_head, source_line) as line_key,
        -- Files that begin alike can still differ further on.
        if(request_id is null, hash(timestamp, task_id, attempt, model, input_tokens, output_tokens, tool), call_number) as content,
        -- Of two copies that are as large, the one that tells audio and images from text.
        2 * (input_tokens + cache_read_tokens + cache_write_tokens + output_tokens) + (media_tokens is not null)::int as size,
        row_number() over (
            partition by key_hash order by coalesce(task_rank, 0), timestamp, source_file, source_line
        ) as age
    from (
        from lines
        where exists (from repeated_lines) and key_hash in (from repeated_lines)
            and not (kind = 'call' and key_hash in (select key_hash from disputed_lines))
        union all by name
        from disputed_lines
    )
),

combined as (
    select
        kind,
        any_value(request_id) as request_id,
        min(timestamp) as timestamp,
        bool_or(is_subscription) as is_subscription,
        coalesce(arg_min(attempt, age) filter (task_id is not null), max(attempt)) as attempt,
        labels_by_rank(list((age, labels)) filter (labels is not null)) as labels,
        arg_min(columns(* exclude (
            kind, line_key, content, request_id, timestamp, day, is_subscription, attempt, tool_fees_usd, web_search_requests,
            input_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, output_tokens, media_tokens, usage_doubt,
            summed_prompts, labels
        )), age),
        nullif(count(*) filter (id_reuse = 'merged'), 0) as other_calls,
        arg_max_null(
            columns(['input_tokens', 'cache_read_tokens', 'cache_write_tokens', 'output_tokens', 'media_tokens', 'usage_doubt', 'summed_prompts']),
            (coalesce(revision, 0)::hugeint << 64) + size * 65536 - least(age, 65535)
        ),
        max(columns(['cache_write_1h_tokens', 'web_search_requests', 'tool_fees_usd']))
    from copies
    group by kind, line_key, content
)

select
    * replace (if(cache_write_1h_tokens > cache_write_tokens, cache_write_tokens, cache_write_1h_tokens) as cache_write_1h_tokens),
    timestamp::date as day
from combined
where filed_day(timestamp::date) in (from batch_days)
