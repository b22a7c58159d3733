-- What a sample of `new_lines` holds, as one row.
create or replace temp table sampled as
select *, kind in ('call', 'activity', 'tool') as is_work from new_lines;

with models as (
    select provider, model, min(day) as day, count(*) as calls,
        max(input_tokens + cache_read_tokens + cache_write_tokens) filter (summed_prompts > 1) as summed_tokens
    from sampled
    where kind = 'call' and not is_subscription
    group by provider, model
),

rejections as (
    select reason, count(*) as lines, min({file: source_file, line: source_line}) as first
    from sampled
    where kind = 'rejected'
    group by reason
),

doubts as (
    select reason, count(*) as calls, min({file: source_file, line: source_line}) as first
    from (
        select source_file, source_line, unnest([
            usage_doubt,
            if(has_shared_worker, 'it came from a shared worker', null),
            if(has_bad_fee, 'its tool_fees_usd is not an amount from 0 to 999,999', null)
        ]) as reason
        from sampled
    )
    where reason is not null
    group by reason
),

-- How many lines gave each field. A count that is not found becomes 0, so 0 does not count.
filled as (select count(nullif(columns(*)::varchar, '0')) from sampled),

label_values as (
    select name, list(value order by lines desc, value) as values
    from (
        select name, value, count(*) as lines
        from (
            select unnest(json_keys(every)) as name, unnest(every ->> '$.*') as value
            from (
                select json_merge_patch(coalesce(labels, '{}'), to_json({
                    task_id: task_id, role: role, variant: variant, release: release, run_id: run_id, model: model, provider: provider
                })) as every
                from sampled
                where kind <> 'rejected'
            )
        )
        group by all
    )
    group by name
),

examples as (
    select
        source_file, source_line, kind, timestamp, task_id, coalesce(model, tool, result) as subject,
        input_tokens, cache_read_tokens, cache_write_tokens, output_tokens
    from sampled
    where is_work or kind = 'outcome'
    qualify row_number() over (partition by kind order by log_id, source_line) <= if(kind = 'call', 3, 1)
)

select
    coalesce(histogram(kind), map {}) as kinds,
    count(*) filter (is_work) as work,
    count(input_tokens) as with_usage,
    count(input_tokens) filter (model is not null) as with_model,
    count(task_id) filter (is_work) as with_task,
    count(timestamp) filter (is_work) as with_time,
    min(timestamp) filter (is_work) as first_at,
    coalesce(list(distinct source_file) filter (is_work), []) as files_with_work,
    (select coalesce(list(models order by calls desc, model), []) from models) as models,
    (select coalesce(list(rejections order by lines desc, reason), []) from rejections) as rejections,
    (select coalesce(list(doubts order by calls desc, reason), []) from doubts) as doubts,
    coalesce(list_sort(list(distinct result) filter (kind = 'outcome')), []) as results,
    (select coalesce(list(examples order by source_file, source_line), []) from examples) as examples,
    (select filled from filled) as filled,
    (select coalesce(map_from_entries(list((name, label_values.values) order by name)), map {}) from label_values) as labels
from sampled;
