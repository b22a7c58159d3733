-- A month of the table named by $entries, one row per value of $field or unattributed cause, in whole cents that
-- add up to $cents. Each line is rounded down, and the cents that are left go to the largest remainders.
with named as (
    select
        if(task_id is null, 'unattributed', 'tasks') as kind,
        if(task_id is null, cause, case $field
            when 'role' then role
            when 'variant' then variant
            when 'release' then release
            when 'model' then model
            when 'outcome' then outcome
            when 'run_id' then run_id
            when 'task_id' then task_id
        end) as name,
        sum(usd) as exact_usd,
        floor(100 * exact_usd) as whole_cents,
        sum(usd * (not is_exact)::int) as approximate_usd,
        list_sort(list_distinct(flatten(list(distinct doubts)))) as doubts
    -- A statement that version 0.1.0 closed did not record how certain its tasks were.
    from (from query_table($entries) union all by name select true as is_exact, [''] as doubts where false)
    where month = $month
    group by kind, name
    having sum(usd) <> 0
),

ranked as (
    select
        *,
        row_number() over (order by 100 * exact_usd - whole_cents desc, kind, name) as place,
        $cents - sum(whole_cents) over () as spare_cents
    from named
)

select kind, name, (whole_cents + (place <= spare_cents)::int)::decimal(18, 0) * 0.01 as usd, exact_usd, approximate_usd, doubts
from ranked
order by kind, exact_usd desc, name;
