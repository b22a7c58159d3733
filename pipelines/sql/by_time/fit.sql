-- One step of fitting a scale to each task and model: a task whose buckets keep coming out dearer than the weights
-- explain is a dear task, and one whose slots keep being empty of a model does not use it.
create or replace temp table scales as
with scaled as (select lane_id, channel_id, slot, usd, weight * scale as weight from links join scales using (lane_id) where usd > 0),

totals as (select channel_id, slot, steady_sum(weight) as total from scaled group by all),

won as (
    select lane_id, steady_sum(usd * weight / total) as usd
    from scaled
    join totals using (channel_id, slot)
    where total > 0
    group by lane_id
)

select lane_id, expected, greatest(1e-6, usd / expected) as scale from scales join won using (lane_id);
