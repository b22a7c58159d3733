-- The rows of a table, with the labels that one lookup sheet adds. Those that a row has already are kept.
select part.* replace (
    if(added is null, labels, map_from_entries(list_sort(map_entries(map_concat(added, labels))))) as labels
)
from query_table($rows) as part
left join (select key, as_labels(text) as added from sheet_rows where sheet = $sheet) on key = label_of(part, $name)
