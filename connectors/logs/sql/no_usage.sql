-- Stands in for usage.sql where no line has a usage object.
create or replace temp macro members_of(text) as null;

create or replace temp macro with_counts(lines) as table
select *, true as is_own, null::struct(
    names_counts boolean, is_empty boolean, input_tokens double, cache_read_tokens double, cache_write_tokens double,
    cache_write_1h_tokens double, output_tokens double, summed_prompts bigint, web_search_requests double,
    service_tier varchar, speed varchar, inference_geo varchar, media_tokens varchar, doubt varchar
) as used
from query_table(lines);
