-- A channel is one key's spend on one model and kind of token. A bucket is what is left of it in one slot of time.
create or replace temp table open_parts as
select
    *,
    dense_rank() over (order by provider, api_key_id, scope_id, model_key, kind) as channel_id,
    dense_rank() over (order by provider, api_key_id, scope_id, model_key, component) as meter_id,
    bool_or(by_size > 0) over (partition by provider, api_key_id, scope_id) as is_logged_key
from (
    select *, kind_of(component, bool_or(component = 'cache_read') over (partition by provider, api_key_id, scope_id, model_key)) as kind
    from parts_left
    where day = $day and pico > 0 and (is_token(component) or component = 'tokens' or is_counted)
);

create or replace temp table meters as
select
    meter_id, channel_id, provider, api_key_id, scope_id, model_key, component,
    sum(pico) / 1e12 as billed_usd,
    sum(pico_left) / 1e12 as left_usd
from open_parts
group by all
having left_usd > 0;

create or replace temp table readings as
with counted as (
    select *, true as is_minutes from stored_minutes where day = $day
    union all by name
    select *, false as is_minutes from provider_usage where day = $day
),

matched as (
    select meter_id, channel_id, starts_at, ends_at, quantity, is_minutes
    from counted
    join bills using (provider, day)
    left join (select distinct provider, model, model_key from prices where day = $day) as price using (provider, model)
    join meters as meter
        on meter.provider = counted.provider
        and meter.component in (counted.component, if(is_token(counted.component), 'tokens', null))
        and agree(meter.model_key, price.model_key)
        and agree(meter.api_key_id, counted.api_key_id)
        and agree(meter.scope_id, counted.scope_id)
    where quantity > 0 and not coalesce(list_contains(uncharged_tiers, service_tier), false)
    qualify is_minutes = bool_or(is_minutes) over (partition by channel_id)
)

select meter_id, channel_id, seconds_into($day, starts_at) as second, epoch(ends_at - starts_at) as length, quantity
from matched
union all
select meter_id, channel_id, 0, 86400, 1 from meters anti join matched using (meter_id);

create or replace temp table channels as
select
    channel_id, provider, api_key_id, scope_id, model_key, kind,
    max(api_key_name) as api_key_name,
    max(scope_name) as scope_name,
    bool_or(is_logged_key) as is_logged_key,
    sum(pico_left) / 1e12 as left_usd,
    case when any_value(length) <= 60 then 60 when any_value(length) <= 3600 then 3600 else 86400 end as width
from open_parts
join (select channel_id, max(length) as length from readings group by all) using (channel_id)
group by channel_id, provider, api_key_id, scope_id, model_key, kind;

create or replace temp table billed_slots as
select
    meter_id, channel_id, slot,
    billed_usd * (units::double / (sum(units) over (partition by meter_id))::double) as usd
from (
    select meter_id, channel_id, floor(second / width)::int as slot, sum(quantity) as units
    from readings
    join channels using (channel_id)
    group by all
)
join meters using (meter_id, channel_id);

-- How far the logs' clock is from the provider's: the shift at which busy minutes line up best. It also takes up
-- the usual length of a call, where one side stamps its start and the other its end. A few minutes cannot tell.
create or replace temp table clock as
with ticks as (
    select floor(second / 5) * 5 + 2.5 as second, count(*) as lines
    from (select second from steps union all select seconds_into($day, timestamp) from calls where day = $day)
    group by all
),

minutes as (
    select slot, steady_sum(usd) as usd
    from billed_slots
    join channels using (channel_id)
    where width = 60
    group by slot, kind
),

fits as (
    select shift, round(steady_sum(sqrt(lines * usd)), 9) as fit, count(distinct slot) as busy_minutes
    from (
        select shift, floor((second + shift) / 60) as slot, sum(lines) as lines
        from ticks, range(-240, 241, 5) as shifts(shift)
        group by all
    )
    join minutes using (slot)
    group by shift
)

select
    coalesce(max(busy_minutes) >= 30, false) as is_fitted,
    if(is_fitted, quantile_disc(shift, 0.5), 0) as shift
from fits
where fit = (select max(fit) from fits);

-- What counted calls took is gone from the slots that they were made in.
create or replace temp table buckets as
with paid_by_tag as (
    select provider, tagged_task as task_id from cohorts where day = $day
    except
    select provider, tagged_task from cohorts join purses on purse_id = cohort_id where day = $day
),

claiming as (
    select calls.*
    from calls
    anti join (from requested_calls where is_paid) using (request_id)
    anti join paid_by_tag using (provider, task_id)
    join bills using (provider, day)
    where day = $day and not is_subscription and not coalesce(timestamp >= covers_until, false)
        and not coalesce(list_contains(uncharged_tiers, service_tier), false)
),

logged as (
    select
        meter_id,
        least(greatest(floor((seconds_into($day, timestamp) + shift) / width), 0), 86400 / width - 1)::int as slot,
        sum(case meter.component
            when 'input' then input_tokens
            when 'cache_read' then cache_read_tokens
            when 'cache_write' then cache_write_tokens - coalesce(cache_write_1h_tokens, 0)
            when 'cache_write_1h' then coalesce(cache_write_1h_tokens, cache_write_tokens)
            when 'output' then output_tokens
            when 'tokens' then input_tokens + cache_read_tokens + cache_write_tokens + output_tokens
            else web_search_requests
        end) as units
    from claiming as call
    join (select distinct provider, model, model_key from prices where day = $day) as price using (provider, model)
    join meters as meter on meter.provider = call.provider and agree(meter.model_key, price.model_key)
    join channels using (channel_id)
    cross join clock
    where day = $day and meter.left_usd < meter.billed_usd
        and (agree(call.api_key_id, meter.api_key_id) or meter.api_key_id = api_key_name)
        and (agree(call.scope_id, meter.scope_id) or meter.scope_id = scope_name or call.scope_id = scope_name)
    group by all
    having units > 0
),

signed as (
    select meter_id, channel_id, slot, usd from billed_slots
    union all
    select meter_id, channel_id, slot, (left_usd - billed_usd) * (units / sum(units) over (partition by meter_id))
    from logged
    join meters using (meter_id)
)

select channel_id, slot, steady_sum(usd) as usd
from signed
group by channel_id, slot
having steady_sum(usd) > 1e-11;

-- Calls that the two sides put in different slots leave noise that can swamp a few lost calls. Then only the day's
-- total means anything, and lost calls can be given that safely because each is capped.
create or replace temp table noisy as
select channel_id, left_usd
from channels
join (select channel_id, steady_sum(usd) as usd from buckets group by all) using (channel_id)
where usd > 1.2 * left_usd and (select bool_and(profile.is_lost) from steps);

update channels set width = 86400 where channel_id in (select channel_id from noisy);
delete from buckets where channel_id in (select channel_id from noisy);
insert into buckets select channel_id, 0, left_usd from noisy;
