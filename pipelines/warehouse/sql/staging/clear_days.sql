-- Forget what was loaded and worked out for the days that changed, noting the tasks that it touched.
create temp table touched_tasks as
select task_id from call_groups where filed_day(day) in (from target_days)
union select task_id from activity where filed_day(day) in (from target_days)
union select task_id from tool_calls where filed_day(day) in (from target_days)
union select task_id from allocations where day in (from target_days);

-- A plain day lets DuckDB skip the rest of history.
delete from calls where day in (from changed_days);
delete from calls where day is null and filed_day(null) in (from changed_days);
delete from call_groups where filed_day(day) in (from changed_days);
delete from activity where filed_day(day) in (from changed_days);
delete from tool_calls where filed_day(day) in (from changed_days);
delete from prices where filed_day(day) in (from changed_days);
delete from ledger where day in (from changed_days);
delete from provider_usage where day in (from changed_days);

delete from allocations where day in (from target_days);
delete from timestamp_ranges where day in (from target_days);
delete from estimates where filed_day(day) in (from target_days);
delete from coverage_gaps where filed_day(day) in (from target_days);
delete from daily_reconciliation where day in (from target_days);
