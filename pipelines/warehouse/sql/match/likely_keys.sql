-- A row per key and model that is claimed first: logs that name no key often equal one key's traffic, or all but one key's.
-- Empty without rows in: open_charges
with logs as (
    select provider, day, model_key, steady_sum(list_value) as listed, steady_sum(plain_value) as plain
    from claims
    where off_bill is null and is_token(component)
    group by all
),

billed as (
    select provider, day, model_key, api_key_id, steady_sum(list_value) as billed, bool_and(hides_writes) as hides_writes
    from open_charges
    anti join idle_charges using (charge_id)
    where tagged_task is null and owner_labels is null and (is_token(component) or component = 'tokens')
    group by all
),

compared as (
    select
        *,
        if(hides_writes, plain, listed) as logged,
        abs(billed - logged) as miss_alone,
        abs(steady_sum(billed) over model - billed - logged) as miss_without
    from billed
    join logs using (provider, day, model_key)
    window model as (partition by provider, day, model_key)
)

select provider, day, model_key, api_key_id
from compared
window model as (partition by provider, day, model_key)
qualify case
    when min(miss_alone) over model <= least(0.02 * logged, min(miss_without) over model + 1e-9)
        then miss_alone = min(miss_alone) over model
    when min(miss_without) over model <= 0.02 * logged then miss_without > min(miss_without) over model
end
