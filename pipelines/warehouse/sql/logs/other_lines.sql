-- A row per line of the batch that is not just a call with token counts.
-- Empty without rows in: merged_lines; stored_lines where input_tokens is null or tool is not null
from distinct_lines where input_tokens is null
union all  -- which, unlike `or`, lets Parquet statistics rule files out
from distinct_lines where input_tokens is not null and tool is not null
