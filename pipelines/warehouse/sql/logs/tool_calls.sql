-- A row per attempt, day and tool. A fee on a model call or an action goes to reconciliation instead: it may be for the
-- provider's own tool.
-- Empty without rows in: other_lines
select
    day, task_id, attempt, role, run_id, variant, release, labels, source_file, tool,
    caller_of(other_lines, null) as caller_id,
    count(*) as calls,
    sum(case
        when tool_fees_usd is null then coalesce(price_usd, 0)
        when kind not in ('call', 'activity') then tool_fees_usd
        else 0
    end) as tool_fees_usd,
    min(timestamp) as first_at,
    max(timestamp) as last_at
from other_lines
left join tool_prices using (tool)
where kind = 'tool' or tool is not null or tool_fees_usd > 0
group by all
