-- Each day goes through this stage's files by itself, and adds to the two tables at the end.
-- Re-sent history grows with each step of an attempt. What a step adds to it, and what the model replies, do not.
create macro kind_of(component, is_cached) as
    case
        when component = 'cache_read' or component = 'input' and not is_cached then 'history'
        when base_of(component) = 'output' then 'reply'
        when is_token(component) then 'addition'
        else component
    end;

create macro seconds_into(day, moment) as epoch(moment - day::timestamp);
create macro is_about_the_day(second) as second between -300 and 86400 + 300;

-- A longer wait between steps is for something other than the model, and says nothing of the call.
create macro busy_seconds(wait) as if(epoch(wait) <= 180, epoch(wait), null)::decimal(6, 3);

create macro reweighed(weight, others) as weight / (weight + greatest(others, 0));

create table timestamp_allocations (charge_id bigint, task_id varchar, attempt bigint, caller_id bigint, method varchar, cause varchar, pico hugeint);
create table step_results (
    provider varchar, day date, model varchar, task_id varchar, attempt bigint, caller_id bigint, source_file varchar,
    is_lost boolean, is_placed boolean, names_no_key boolean, hours_off double, steps bigint
);
