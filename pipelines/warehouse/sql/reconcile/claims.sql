-- A cohort is one component of all the calls that a bill cannot tell apart. Matching works on cohorts,
-- which are few. A claim is one attempt's units in a cohort.
create temp table attempts as
select
    {
        provider: provider, day: day, model: model, service_tier: service_tier, speed: speed,
        inference_geo: inference_geo, above_tokens: above_tokens,
        api_key_id: api_key_id, scope_id: scope_id, source_keys: source_keys, source_scopes: source_scopes,
        tagged_task: if(tag.task_id is null, null, task_id),
        knows_cache_life: cache_write_1h_tokens is not null, has_fees: coalesce(tool_fees_usd > 0, false),
        is_subscription: is_subscription,
        is_past_watermark: is_past_watermark, may_bill_earlier: may_bill_earlier, may_bill_later: may_bill_later
    } as profile,
    task_id,
    attempt,
    sum(sign * input_tokens)::bigint as input,
    sum(sign * cache_read_tokens)::bigint as cache_read,
    sum(sign * (cache_write_tokens - coalesce(cache_write_1h_tokens, 0)))::bigint as cache_write,
    sum(sign * cache_write_1h_tokens)::bigint as cache_write_1h,
    sum(sign * output_tokens)::bigint as output,
    sum(sign * web_search_requests)::bigint as web_search,
    sum(fee_sign * tool_fees_usd) as tool_fees_usd
from open_groups
left join (
    select distinct provider, day + shift as day, tagged_task as task_id
    from parts, unnest(range(-1, coalesce(last_day - day, 0) + 2)::int[]) as shifts(shift)
    where tagged_task is not null
) as tag using (provider, day, task_id)
group by all;

create temp table profiles as
select row_number() over (order by profile) as profile_id, profile, price.model_key, price.input_usd, price.web_search_usd,
    price.up_to_tokens is null and price.above_tokens > 0 as is_long
from (select distinct profile from attempts)
join prices as price
    on (price.provider, price.day, price.model, price.service_tier, price.speed, price.inference_geo, price.above_tokens)
    is not distinct from (
        profile.provider, profile.day, profile.model, profile.service_tier, profile.speed, profile.inference_geo,
        profile.above_tokens
    );

create temp table claims as
with wide as (
    select
        profile_id, task_id, attempt, input, cache_read, cache_write, cache_write_1h, output, web_search,
        -- Where a call gives both its searches and a fee, the fee includes the searches.
        case when tool_fees_usd > 0 then
            to_pico(tool_fees_usd) - coalesce(web_search * to_pico(web_search_usd), 0)
        end::bigint as tool_fees
    from attempts
    join profiles using (profile)
)

select profile_id, component, task_id, attempt, units
from wide
unpivot (units for component in (input, cache_read, cache_write, cache_write_1h, output, web_search, tool_fees))
where units > 0;

drop table attempts;

create temp table cohorts as
with totals as (
    select profile_id, component, sum(units) as units from claims group by all
),

described as (
    select totals.*, unnest(profile), model_key, input_usd, is_long from totals join profiles using (profile_id)
)

select
    row_number() over (order by profile_id, described.component) as cohort_id,
    -- A family is cohorts that differ only in how near midnight they are.
    dense_rank() over (order by
        described.provider, described.day, described.model, described.service_tier, described.speed,
        described.inference_geo, described.above_tokens, api_key_id, scope_id, source_keys, source_scopes,
        tagged_task, knows_cache_life, is_subscription, is_past_watermark, described.component
    ) as family_id,
    described.*,
    if(api_key_id is null, source_keys::json::varchar[], [api_key_id]) as keys,
    if(scope_id is null, source_scopes::json::varchar[], [scope_id]) as scopes,
    rate,
    units * rate::double as list_value,
    units * if(starts_with(described.component, 'cache_write'), described.input_usd, rate)::double as plain_value,
    case
        when is_subscription then 'subscription'
        when described.day is null then 'undated_calls'
        when bills.billed_usd is null then 'missing_bill'
        when is_past_watermark then 'past_watermark'
        when is_token(described.component) and list_contains(uncharged_tiers, described.service_tier) then 'uncharged_tier'
    end as off_bill
from described
join rates
    on (rates.provider, rates.day, rates.model, rates.service_tier, rates.speed, rates.inference_geo, rates.above_tokens, rates.component)
    is not distinct from (
        described.provider, described.day, described.model, described.service_tier, described.speed,
        described.inference_geo, described.above_tokens, described.component
    )
left join bills on (bills.provider, bills.day) = (described.provider, described.day);
