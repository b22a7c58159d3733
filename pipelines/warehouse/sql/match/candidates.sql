-- A row per claim and charge that it may be on, with the round in which it tries: the better the evidence, the earlier.
-- `shift` is the days from the calls to the bill. Calls that the first pass wholly placed are left out of the second.
-- Empty without rows in: charge_lookups where is_first_pass = $is_first_pass
with open_families as (
    select family_id
    from claims
    left join (select claim_id, steady_sum(taken) as gone from takes group by all) using (claim_id)
    where off_bill is null and coalesce(gone, 0) < 1 - 1e-12
),

reachable as (
    select claim_id, day + shift as bill_day, false as is_period
    from claims, (values (-1), (0), (1)) as shifts(shift)
    where shift = 0 or if(shift < 0, may_bill_earlier, may_bill_later)
    union
    -- A line for several days' usage is booked on the first.
    select claim_id, period.day, true
    from claims as claim
    join (select distinct provider, day, last_day from open_charges) as period
        on period.provider = claim.provider and claim.day between period.day and last_day
),

wanted as (
    select
        claim.*,
        lookup,
        bill_day,
        is_period,
        bill_day - day as shift,
        if(is_owner, tagged_task, '') as bill_tag,
        unnest(case
            when component = 'tool_fees' then ['web_search', 'file_search', 'code_execution']
            when component = 'web_search' then [component]
            when component = 'cache_write' and not knows_cache_life then [component, 'tokens', 'cache_write_1h']
            else [base_of(component), 'tokens']
        end) as bill_component
    from claims as claim
    semi join open_families using (family_id)
    join claim_lookups using (claim_id)
    join reachable using (claim_id)
    cross join (values (false), (true)) as owners(is_owner)
    where off_bill is null and bill_tag is not null and is_first_pass = $is_first_pass and lookup is not null
),

possible as (
    select
        claim_id,
        charge_id,
        len(keys) = 1 as has_one_key,
        len(scopes) = 1 and keys is null as has_one_scope,
        shift,
        is_period,
        not starts_with(charge.lookup, 'task ') as is_confined,
        (charge.component = 'tokens')::int as is_untyped,
        charge.model_key is null and not is_tool(charge.component) as is_any_model,
        (may_bill_earlier or may_bill_later)::int as is_near_midnight,
        charge.tagged_task is not null as is_tagged,
        is_named(keys, charge.api_key_id, charge.api_key_name) as names_key,
        is_named(scopes, charge.scope_id, charge.scope_name) as names_scope,
        coalesce(charge.tagged_task = claim.tagged_task, false) as is_own_tag,
        likely_keys.provider is not null as is_likely,
        charge_id in (select charge_id from idle_charges) or owner_labels is not null as is_idle,
        -- Otherwise the log left something out that the bill says was not the default.
        is_tool(charge.component) or (
            agree(charge.service_tier, coalesce(claim.service_tier, 'standard'))
            and agree(charge.speed, coalesce(claim.speed, 'standard'))
            and agree(charge.inference_geo, coalesce(claim.inference_geo, 'global'))
            -- A bill's short band can reach past a model's threshold, and a long call's own tokens show its price.
            and (is_long or charge.context_window is distinct from 'long')
            and base_of(charge.component) in (base_of(claim.component), 'tokens')
        ) as is_exact,
        is_exact and (not is_long or charge.context_window is distinct from 'short')
            and (is_tool(charge.component) or charge.component in (claim.component, 'tokens')) as is_likeliest,
        -- How many such charges the whole claim would fill. Null where there is no common measure.
        case
            when charge.units is not null and claim.component <> 'tool_fees' then claim.units / charge.units
            when charge.list_value < 0 then null
            when is_exact then claim.list_value / greatest(charge.list_value, 1e-12)
            else claim.units * charge.rate / greatest(charge.list_value, 1e-12)
        end as size,
        -- A line that was rounded down has room for a little more.
        case
            when is_hourly and shift = 0 and is_stray(claim) then spilt.capacity
            when charge.units is null then 1 + rounding / greatest(charge.list_value, 1e-12)
            else 1
        end as capacity
    from (select *, unnest(if(is_tool(bill_component), [''], [model_key, ''])) as bill_model from wanted) as claim
    join (from open_charges join charge_lookups using (charge_id) where is_first_pass = $is_first_pass) as charge
        on (charge.provider, charge.day, base_of(charge.component), charge.bill_tag) = (claim.provider, bill_day, bill_component, claim.bill_tag)
        and charge.lookup = claim.lookup
        and if(is_tool(charge.component), '', coalesce(charge.model_key, '')) = bill_model
    left join spilt_shares as spilt using (charge_id)
    left join likely_keys
        on (likely_keys.provider, likely_keys.day, likely_keys.model_key, likely_keys.api_key_id)
        = (charge.provider, charge.day, charge.model_key, charge.api_key_id)
    where agree(charge.model_key, claim.model_key)
        and (charge.component = claim.component or bill_component <> base_of(claim.component) or may_stand_for(charge, claim))
        and if(is_period, claim.day <= last_day, last_day is null)
        and (is_tool(charge.component) or (
            agree(charge.service_tier, claim.service_tier) and (may_be_batch or claim.service_tier is distinct from 'batch')
            and agree(charge.speed, claim.speed)
            and agree(charge.inference_geo, claim.inference_geo)
        ))
        and could_be(keys, has_unlisted_keys, charge.api_key_id, charge.api_key_name, declared := source_keys)
        and could_be(scopes, has_unlisted_scopes, charge.scope_id, charge.scope_name, declared := source_scopes)
        and (not is_tagged or names_key or names_scope or is_own_tag
            or scopes is null and (spilt.capacity is not null or (claim.provider, bill_day, claim.model_key) not in (from overfull_models)))
)

-- Calls that might belong on another tier's line claim after those that cannot. Calls near midnight claim after the
-- others, so that they are the ones left over to claim on the next day's bill.
select
    claim_id,
    charge_id,
    shift,
    is_exact,
    nullif(size, 0) as size,
    capacity,
    10 * case
        when $is_first_pass then if(is_period or shift <> 0, 3, 2 * (not is_confined)::int + (not is_likeliest)::int)
        when is_period then 16 + is_any_model::int
        when shift = 1 then 14
        when shift = -1 then 15
        when is_any_model then 13
        when is_tagged then 12  -- another task's key, among others that the call could have used
        when not is_likeliest then 11
        when names_key and has_one_key then 4
        when names_scope and has_one_scope then 5
        when names_key then 6
        when names_scope then 7
        when is_likely then 8
        when not is_idle then 9
        else 10
    end + 4 * is_untyped + if(
        shift = 0 and not is_period,
        2 * bool_or(not is_likeliest and shift = 0) over (partition by claim_id)::int + is_near_midnight,
        0
    ) as round
from possible
anti join candidates using (claim_id, charge_id)
qualify row_number() over (partition by claim_id, charge_id order by is_confined desc) = 1
