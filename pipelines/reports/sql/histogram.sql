-- Tasks counted by cost, one row per fifth of a power of ten. Those that cost nothing have no place on such a scale.
select
    floor(5 * log10(total_usd::double) + 1e-9) / 5 as low_power,
    low_power + 0.2 as high_power,
    count(*) as tasks,
    sum(total_usd) as total_usd
from select_tasks(first_day := $first, last_day := $last, of_release := $release, labelled := $where)
where total_usd > 0
group by low_power
order by low_power;
