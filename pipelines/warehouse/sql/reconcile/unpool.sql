-- A pool's allocations stand on its first line. They and the pool's lines are each laid end to end, and cut where either ends.
create temp table pool_shares as
select
    *,
    sum(to_pico(allocated_usd)) over (
        partition by pool_id order by task_id, attempt, method, cause, allocated_usd rows unbounded preceding
    ) as share_end
from allocations
join (select provider, day, line_id, pool_id from pooled where part_id = pool_id) using (provider, day, line_id)
where allocated_usd > 0 and day in (from target_days);

delete from allocations
using pooled
where (pooled.provider, pooled.day, pooled.line_id) = (allocations.provider, allocations.day, allocations.line_id)
    and pooled.day in (from target_days);

insert into allocations by name
with lines as (
    select pool_id, line_id, sum(pico) over (partition by pool_id order by part_id) as line_end from pooled
),

cuts as (
    select pool_id, cut, cut - lag(cut, 1, 0) over (partition by pool_id order by cut) as pico
    from (select pool_id, line_end as cut from lines union select pool_id, share_end from pool_shares)
)

select share.* exclude (pool_id, share_end) replace (lines.line_id as line_id, to_usd(pico) as allocated_usd)
from cuts
asof join lines on lines.pool_id = cuts.pool_id and cut <= line_end
asof join pool_shares as share on share.pool_id = cuts.pool_id and cut <= share_end;
