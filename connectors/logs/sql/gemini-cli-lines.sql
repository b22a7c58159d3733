-- Makes `raw_lines` from `wrapped_lines`. A whole session, or a checkpoint of one, is followed by each of its messages.
create or replace temp view raw_lines as
select * replace (unnest([text] || coalesce(case when contains(text, '"messages"') then
    try(json_extract_string(text, '$.messages[*]') || json_extract_string(text, '$."$set".messages[*]'))
end, [])) as text)
from wrapped_lines;
