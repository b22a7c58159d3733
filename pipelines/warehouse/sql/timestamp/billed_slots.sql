-- A row per meter and slot of time, with what was billed in it.
select
    meter_id, channel_id, slot,
    billed_usd * (units::double / (sum(units) over (partition by meter_id))::double) as usd
from (
    select meter_id, channel_id, floor(second / width)::int as slot, sum(quantity) as units
    from readings
    join metered_channels using (channel_id)
    group by all
)
join meters using (meter_id, channel_id)
