-- Whether a call is from the source, and the key or scope, that a correction names.
create macro is_from(fix, call) as agree(fix.log_source, call.log_source) and (fix.payer is null or fix.payer = payer_of(call));

-- Its file says what a row is.
create table twins (
    call_id ubigint, provider varchar, day date, log_source varchar, original_source varchar, task_id varchar,
    list_usd decimal(38, 12), is_unproven boolean
);
