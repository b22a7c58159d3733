-- Its file says what a row is.
create table twins (
    call_id ubigint, provider varchar, day date, log_source varchar, original_source varchar, task_id varchar,
    list_usd decimal(38, 12), is_unproven boolean
);
