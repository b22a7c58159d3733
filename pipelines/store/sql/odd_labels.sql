-- A row for each label of `stored_lines` that has one of the marks for a value, or more values on some day than the limit.
with sets as materialized (select day, labels, count(*) as lines from stored_lines where labels is not null group by all),

pairs as (
    select day, lines, unnest(json_keys(labels)) as name, unnest(labels ->> '$.*') as value
    from (
        select * replace (call_labels(labels) as labels)
        from sets
        where contains(labels, ':"(') or day in (select day from sets group by day having count(*) > $max_values)
    )
)

select name, value as mark, sum(lines) as count from pairs where value in $marks group by all
union all
select name, null, max(count)
from (select name, day, count(distinct value) as count from pairs group by all)
where count > $max_values
group by name
order by count desc, name
limit 10
