-- A row per claim of the target days, with the `reason` that its cost is not billed money, where it is not.
-- A tag that the bill gives no units for still covers the calls that name it, and its own task's.
with under_tags as (
    select distinct claim_id, true as is_under_tag
    from (select *, unnest(['', tagged_task]) as bill_tag from matched_claims) as claim
    join open_charges as charge using (provider, day, bill_tag)
    where charge.tagged_task is not null and (charge.component = 'total' or charge.units is null and charge.rate is null and charge.model_key = claim.model_key) and (
        is_named(keys, charge.api_key_id, charge.api_key_name)
        or is_named(scopes, charge.scope_id, charge.scope_name)
        or (keys is null or bill_tag <> '') and charge.tagged_task = claim.tagged_task
    )
)

select
    claim.*,
    is_under_tag is not null as is_under_tag,
    case
        when component = 'tool_fees' then if(unplaced > 1e-9, 'logged_fee', null)
        when off_bill is not null then off_bill
        when unplaced < 1 or is_under_tag then null
        when is_collapsed then 'collapsed_grouping'
        when is_unmeasured then 'unpriced_model'
        when min(unplaced) over (partition by terms_id) = 1 then 'not_on_bill'
    end as reason
from matched_claims as claim
left join under_tags using (claim_id)
left join bill_days using (provider, day)
where filed_day(day) in (from target_days)
