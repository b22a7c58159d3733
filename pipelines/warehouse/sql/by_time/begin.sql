-- Returns the days to join by time. Each goes through the other files of this folder by itself.

-- Re-sent history grows with each step of an attempt. What a step adds to it, and what the model replies, do not.
create temp macro kind_of(component, is_cached) as
    case
        when component = 'cache_read' or component = 'input' and not is_cached then 'history'
        when component = 'output' then 'reply'
        when is_token(component) then 'addition'
        else component
    end;

create temp macro seconds_into(day, moment) as epoch(moment - day::timestamp);

-- A longer wait between steps is for something other than the model, and says nothing of the call.
create temp macro busy_seconds(wait) as if(epoch(wait) <= 180, epoch(wait), null)::decimal(6, 3);

create temp table step_results (
    provider varchar, day date, model varchar, task_id varchar, attempt bigint, source_file varchar,
    is_lost boolean, is_placed boolean, steps bigint
);

select distinct day + shift as bill_day
from (select distinct day from activity where day in (from context_days)), (values (-1), (0), (1)) as shifts(shift)
where bill_day in (from target_days)
order by bill_day;
