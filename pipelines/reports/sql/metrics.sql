-- The tasks' metrics, one row per value of $field. Weeks in order; other groups with the most dollars first.
from metrics_by($field, first_day := $first, last_day := $last, of_release := $release)
order by if($field = 'week', name, null), total_usd desc, name;
