-- A row per line whose request id may stand for several calls, with the number of its call among them. `id_reuse` is
-- 'apart' where the lines are not all copies, and 'merged' where they were taken for copies and might not be.
-- Empty without rows in: repeated_lines
with sharing as not materialized (
    select
        *,
        log_source like '% (native)' as is_native,
        -- The other formats say what their ids are. A native line can hold an application's own.
        is_native and not is_response_id(request_id) as is_homemade,
        input_tokens + cache_read_tokens + cache_write_tokens as prompt,
        if(coalesce(task_rank, 0) = 0, task_id, null) as named_task
    from lines
    where exists (from repeated_lines) and key_hash in (from repeated_lines) and key_hash >= 0 and kind = 'call'
),

suspects as (
    select key_hash from sharing group by key_hash having bool_or(is_homemade) or min(nullif(prompt, 0)) <> max(prompt)
),

-- Within one log, a line repeats the one before it or is another call.
compared as (
    select
        *,
        lag({prompt: prompt, output: output_tokens, task: named_task}) over earlier as before,
        epoch(timestamp - lag(timestamp) over earlier) as seconds,
        coalesce(case
            when not is_homemade then before['prompt'] <> prompt and least(before['prompt'], prompt) > 0
                and (before['task'] <> named_task or seconds > if(is_native, 2, 600))
            -- A streamed reply grows, and a line that is sent twice comes again at once.
            when output_tokens > before['output'] then seconds >= 60
            else seconds > 2 or output_tokens < before['output']
        end, false) as is_next,
        -- A stream opens with a count of a few tokens. Two whole replies to one prompt look like the rest of one.
        is_homemade and not is_next and before['output'] > 10 and (before['output'] <> output_tokens or seconds > 0) as is_guess
    from (
        select *, if(is_homemade, hash(task_id, attempt, model, prompt), 0) as subject
        from sharing semi join suspects using (key_hash)
    )
    window earlier as (partition by key_hash, log_id, subject order by timestamp, output_tokens, prompt, source_line)
),

numbered as (
    select *, count(*) filter (is_next) over (partition by key_hash, log_id, subject order by timestamp, output_tokens, prompt, source_line) as turn
    from compared
),

logged_calls as (
    select
        key_hash, log_id, subject, turn,
        min(timestamp) as first_at,
        min(source_line) as first_line,
        max(columns(['log_source', 'is_homemade', 'is_guess', 'named_task', 'attempt', 'model', 'prompt', 'output_tokens']))
    from numbered
    group by key_hash, log_id, subject, turn
),

-- An agent and a gateway see one call differently, so the strict tests are among lines of one sort.
reused as (
    select key_hash
    from logged_calls
    group by key_hash, log_source, named_task is null, prompt is null
    having count(*) > count(distinct log_id) or bool_and(is_homemade) and (
        count(distinct (named_task, attempt, prompt)) > 1 or max(first_at) - min(first_at) > interval 10 minutes
    )
    union
    select key_hash
    from logged_calls
    where prompt is not null
    group by key_hash
    having min(prompt) <> max(prompt) and min(prompt) > 0 and count(distinct named_task) > 1
        or max(first_at) - min(first_at) > interval 10 minutes and (
            min(prompt) <> max(prompt)
            or bool_or(is_homemade) and count(distinct output_tokens) filter (output_tokens > 10) > 1
        )
),

-- Such an id proves little, so calls of different logs are one only if their counts, tasks and times agree as well.
-- A call that names no task goes with the nearest like it that does.
tasked as (
    select
        *,
        if(named_task is null, null, {task: (named_task, attempt), seen_at: first_at}) as own,
        last(own ignore nulls) over (alike rows unbounded preceding) as earlier,
        first(own ignore nulls) over (alike rows between current row and unbounded following) as later,
        if(later['seen_at'] - first_at < first_at - earlier['seen_at'], later, coalesce(earlier, later)).task as task
    from logged_calls
    semi join reused using (key_hash)
    window alike as (partition by key_hash, prompt, output_tokens order by first_at, named_task, attempt)
),

spells as (
    select *, count(*) filter (pause > interval 10 minutes) over alike as spell
    from (select *, first_at - lag(first_at) over (partition by key_hash, prompt, output_tokens, task order by first_at) as pause from tasked)
    window alike as (partition by key_hash, prompt, output_tokens, task order by first_at)
),

paired as (
    select
        key_hash, log_id, subject, turn,
        hash(prompt, output_tokens, task, spell, row_number() over (
            partition by key_hash, prompt, output_tokens, task, spell, log_id order by first_at, first_line
        )) as call_number
    from spells
)

select
    numbered.* exclude (is_native, is_homemade, prompt, named_task, subject, before, seconds, is_next, is_guess, turn),
    call_number,
    case when call_number is not null then 'apart' when is_guess then 'merged' end as id_reuse
from numbered
left join paired using (key_hash, log_id, subject, turn)
