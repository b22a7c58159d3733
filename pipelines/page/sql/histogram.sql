-- Tasks of a known cost above zero, counted in one row per fifth of a power of ten.
select
    floor(5 * log10(total_usd::double) + 1e-9) / 5 as low_power,
    low_power + 0.2 as high_power,
    count(*) as tasks,
    sum(total_usd) as total_usd
from page_tasks
where total_usd > 0 and is_complete
group by low_power
order by low_power;
