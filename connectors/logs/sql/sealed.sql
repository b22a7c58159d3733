-- Sets up the database in which rows become JSON and a source's query runs, and then locks it.
set global timezone = 'UTC';

create macro cell_json(text) as
    case when (starts_with(text, '{') or starts_with(text, '[')) and json_valid(text) then text::json else to_json(text) end;

set enable_external_access = false;
set lock_configuration = true;
