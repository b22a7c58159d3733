-- One day of a fleet. Tasks average 20 calls and run side by side; one in eight is retried, and all get an outcome.
-- With $has_labels, each call has its task's three labels, of which one has 10,000 values.
create or replace temp macro dice(sides, a, b, c) as (hash(a, b, c) % sides)::bigint;

create or replace temp table tasks as
select
    number,
    hash($seed, $day::date, number) as seed,
    'task-' || md5(seed::varchar)[:16] as task_id,
    dice(5, seed, 0, 'agent') + 1 as agent,
    ['coder', 'reviewer', 'helper', 'support', 'triage'][agent] as role,
    ['claude-opus-5-5', 'claude-sonnet-5-5', 'claude-haiku-4-5', 'gpt-6.1-sol', 'gpt-6.1-terra'][agent] as model,
    if(agent <= 3, 'anthropic', 'openai') as provider,
    'v' || (epoch($day::date) // 86400 // 5)::int as release,
    $day::date + to_milliseconds(dice(86_000_000, seed, 0, 'start')) as started_at,
    20 + dice(19, $seed, $day::date, number // 2) * if(number % 2, 1, -1) as steps
from range($calls // 20) as numbers(number);

create or replace temp table calls as
select
    started_at + to_milliseconds(step * 10_000 + dice(9000, seed, step, 'time')) as timestamp,
    task_id,
    if(dice(8, seed, 0, 'retry') = 0 and step >= steps // 2, 2, 1) as attempt,
    role, release, provider, model,
    {feature: 'feature-' || dice(12, seed, 0, 'feature'), customer: 'customer-' || dice(10_000, seed, 0, 'customer'), env: 'prod'} as labels,
    'req_' || md5(seed || '/' || step)[:24] as request_id,
    3 + dice(2000, seed, step, 'input') as input_tokens,
    step * (1000 + dice(2000, seed, 0, 'growth')) as cache_read_tokens,
    if(provider = 'anthropic', dice(3000, seed, step, 'write'), 0) as cache_write_tokens,
    1 + dice(900, seed, step, 'output') as output_tokens
from (select *, unnest(range(steps)) as step from tasks);

copy (
    select line
    from (
        select timestamp, if($has_labels, to_json(call), json_merge_patch(to_json(call), '{"labels": null}'))::varchar as line
        from (
            select timestamp, struct_pack(*columns(*)) as call
            from (select * exclude (provider) replace (strftime(timestamp, '%Y-%m-%dT%H:%M:%S.%gZ') as timestamp) from calls)
        )
        union all
        select
            strftime(started_at + to_seconds(steps * 10), '%Y-%m-%dT%H:%M:%S.%gZ') as timestamp,
            json_object(
                'timestamp', timestamp, 'task_id', task_id, 'event', 'outcome',
                'result', if(dice(5, seed, 0, 'result') = 0, 'rejected', 'accepted')
            )::varchar
        from tasks
    )
    order by timestamp
) to $path (format csv, header false, quote '', escape '', delimiter '\t');

-- What the providers count, by the hour.
create or replace temp table hours as
select provider, model, date_trunc('hour', timestamp) as started_at, count(*) as requests, sum(columns('_tokens'))::bigint
from calls
group by all;
