-- Makes `settled_spans`: `spans`, with each result of the Claude Agent SDK cut down to what it added to its session, in
-- whichever file the earlier results are. A result's `revision` is the most tokens that it can have taken over from them.
create or replace temp macro is_message(span) as ends_with(span.log_source, '(agent-sdk)');
create or replace temp macro size_of(span) as span.input_tokens + span.cache_read_tokens + span.cache_write_tokens + span.output_tokens;
create or replace temp macro plain_model(model) as split_part(model, '[', 1);

create or replace temp view settled_spans with (defer_binding) as
with messages as materialized (
    select *, case when starts_with(span_id, 'result:') then split_part(span_id, ':', 2) end as result_id
    from spans as span
    where span_id is not null and is_message(span)
),

totals as (
    from messages
    where result_id is not null
    qualify row_number() over (partition by trace_id, span_id order by revision, timestamp, source_file, source_line) = 1
),

results as (
    select
        trace_id, result_id, count(*) as models, sum(size_of(total)) as size, max(revision) as room,
        min(timestamp) as ended_at, min(log_head) as log_head, bool_or(cache_write_1h_tokens > 0) as caches_long
    from totals as total
    group by trace_id, result_id
),

-- A result can follow another only if none of its counts is lower, and its own turn leaves room for the other's.
holds as (
    select later.trace_id, later.result_id, earlier.result_id as earlier_id, count(*) as models
    from totals as later
    join totals as earlier
        on (earlier.trace_id, earlier.model) = (later.trace_id, later.model)
        and earlier.input_tokens <= later.input_tokens and earlier.output_tokens <= later.output_tokens
        and earlier.cache_read_tokens <= later.cache_read_tokens and earlier.cache_write_tokens <= later.cache_write_tokens
    group by all
),

follows as (
    select
        holds.trace_id, holds.result_id, earlier_id,
        -- Room to spare is either new sub-agents' work or a sign that the count began again.
        earlier.log_head <> later.log_head and later.room > earlier.size * 1.05 as is_unsure
    from holds
    join results as later on (later.trace_id, later.result_id) = (holds.trace_id, holds.result_id)
    join results as earlier on (earlier.trace_id, earlier.result_id) = (holds.trace_id, earlier_id)
    where holds.models = earlier.models and (earlier.size <= later.room or earlier.size = later.size)
        and (earlier.size, earlier_id) < (later.size, later.result_id)
        and (earlier.size < later.size and earlier.ended_at > later.ended_at) is not true
    qualify row_number() over (partition by holds.trace_id, holds.result_id order by earlier.size desc, earlier_id desc) = 1
),

-- A reply is part of the next result in its log.
replies as (
    select reply.* exclude (result_id), min(next_id) over (partition by trace_id, span_id) as result_id
    from (
        select *, first(result_id ignore nulls) over (
            partition by trace_id, log_head order by source_line, result_id rows between current row and unbounded following
        ) as next_id
        from messages
    ) as reply
    where reply.result_id is null
    qualify row_number() over (partition by trace_id, span_id order by output_tokens desc, source_file, source_line) = 1
),

replied as (
    select
        trace_id, result_id, plain_model(model) as model, count(*) as prompts, sum(cache_write_1h_tokens) as long_writes,
        sum(cache_write_tokens) filter (cache_write_1h_tokens is not null) as known_writes
    from replies
    group by all
),

added as (
    select
        total.* replace (
            total.input_tokens - coalesce(earlier.input_tokens, 0) as input_tokens,
            total.cache_read_tokens - coalesce(earlier.cache_read_tokens, 0) as cache_read_tokens,
            total.cache_write_tokens - coalesce(earlier.cache_write_tokens, 0) as cache_write_tokens,
            total.output_tokens - coalesce(earlier.output_tokens, 0) as output_tokens,
            greatest(total.web_search_requests - coalesce(earlier.web_search_requests, 0), 0) as web_search_requests,
            greatest(total.cache_write_1h_tokens, long_writes)::bigint as cache_write_1h_tokens,
            if(prompts > 1, prompts, total.summed_prompts) as summed_prompts,
            case
                when is_unsure then 'nothing says whether its totals go on from those of its session''s last result'
                when earlier_id is null or not starts_with(total.usage_doubt, 'it may hold the totals') then total.usage_doubt
            end as usage_doubt
        ),
        caches_long,
        greatest(known_writes, total.cache_write_1h_tokens, 0) as known_writes
    from totals as total
    join results using (trace_id, result_id)
    left join follows using (trace_id, result_id)
    left join totals as earlier on (earlier.trace_id, earlier.result_id, earlier.model) = (total.trace_id, earlier_id, total.model)
    left join replied on (replied.trace_id, replied.result_id, replied.model) = (total.trace_id, total.result_id, plain_model(total.model))
)

from spans as span where span_id is not null and not is_message(span)
union all by name
select * exclude (result_id, caches_long, known_writes) replace (
    null::bigint as revision,
    if(cache_write_1h_tokens > cache_write_tokens, cache_write_tokens, cache_write_1h_tokens) as cache_write_1h_tokens,
    coalesce(usage_doubt, case when caches_long and cache_write_tokens > known_writes then
        'its session caches for an hour, and some of its cache writes have no stated lifetime'
    end) as usage_doubt
)
from added
where size_of(added) is distinct from 0
union all by name
select * exclude (result_id, next_id) replace ('its run has no result, and a reply''s own output count is only a start' as usage_doubt)
from replies
where result_id is null;
