-- Returns the days to join by time. Each goes through the other files of this folder by itself.

-- Re-sent history grows with each step of an attempt. What a call writes does not.
create temp macro kind_of(component) as
    case when component in ('input', 'cache_read') then 'history' when is_token(component) then 'reply' else component end;

create temp macro seconds_into(day, moment) as epoch(moment - day::timestamp);

create temp table step_results (
    provider varchar, day date, model varchar, task_id varchar, attempt bigint, source_file varchar,
    is_lost boolean, is_placed boolean, steps bigint
);

select distinct day + shift as bill_day
from (select distinct day from activity where day in (from context_days)), (values (-1), (0), (1)) as shifts(shift)
where bill_day in (from target_days)
order by bill_day;
