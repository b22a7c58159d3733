-- A row per line of the batch that is not just a call with token counts.
from distinct_lines where input_tokens is null
union all  -- which, unlike `or`, lets Parquet statistics rule files out
from distinct_lines where input_tokens is not null and tool is not null
