-- The tasks' metrics, one row per value of $field. Weeks in order; other groups with the most dollars first.
-- Given $top, only so many, and the group with no value.
from metrics_by($field, first_day := $first, last_day := $last, of_release := $release, labelled := $where)
qualify $top::int is null or name is null or row_number() over (order by total_usd desc, name) <= $top
order by if($field = 'week', name, null), total_usd desc, name;
