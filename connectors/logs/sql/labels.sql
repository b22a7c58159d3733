-- A line's labels are one JSON object of text, which is spelt alike for the same labels. Null where there are none.
set variable label_limits = {labels: $max_labels::int, name: $max_name::int, value: $max_value::int};
set variable reserved_names = $reserved::varchar[];
set variable odd_name = '"(' || array_to_string($reserved::varchar[], '|') || '|[\w.-]{' || ($max_name::int + 1) || ',})":';
set variable plain_labels = replace(
    '\{PAIR(,PAIR){0,' || ($max_labels::int - 1) || '}\}', 'PAIR', '"[A-Za-z_][\w.-]*":"[^"\\ {\[]([^"\\]*[^"\\ ])?"'
);

-- Those of `winners`, and those of `others` that it lacks.
create or replace temp macro labels_over(winners, others) as case
    when others is null then winners
    when winners is null then others
    else json_normalize(json_merge_patch(others, winners))::varchar
end;

-- From a list of ranks and labels. The lowest rank that has a label gives it.
create or replace temp macro labels_by_rank(ranked) as
    list_reduce([each[2] for each in list_sort(ranked)], lambda winners, others: labels_over(winners, others));

create or replace temp macro label_name(name) as left(case
    when list_contains(getvariable('reserved_names'), name) then 'logged_' || name
    else regexp_replace(regexp_replace(name, '[^\pL\pN_.-]', '_', 'g'), '^([^\pL_]|$)', '_\1')
end, getvariable('label_limits').name);

-- A value that may hold a prompt leaves a mark. With nothing in its place, the call would take its task's value.
create or replace temp macro label_value(text) as case
    when strlen(text) > getvariable('label_limits').value then '(too long)'
    when regexp_matches(text, '^[{\[]') and json_valid(text) then '(not text)'
    else nullif(trim(text), '')
end;

create or replace temp macro mended_pairs(text) as list_sort([
    (label_name(each[1]), label_value(each[2])) for each in list_zip(json_keys(text), text ->> '$.*')
    if label_value(each[2]) is not null
]);

create or replace temp macro one_of_each(pairs) as
    list_transform([pairs], lambda sorted: list_filter(sorted, lambda pair, i: i = 1 or pair[1] <> sorted[i - 1][1]))[1];

create or replace temp macro at_most(pairs, most) as
    list_transform([pairs], lambda every: if(len(every) > most, list_append(every[:most], ('more_labels', '(too many)')), every))[1];

-- Most labels need no mending, which is slow. Such text has four quotes to a label, and so shows a name that comes twice.
create or replace temp macro is_plain(text) as case
    when strlen(text) <= getvariable('label_limits').value and regexp_full_match(text, getvariable('plain_labels')) then
        not regexp_matches(text, getvariable('odd_name'))
        and 4 * list_unique(json_keys(text)) = strlen(text) - strlen(replace(text, '"', ''))
end;

-- Any text, as labels.
create or replace temp macro labels_in(text) as case
    when text is null or text = '{}' or not starts_with(text, '{') then null
    when is_plain(text) then json_normalize(text)::varchar
    when json_valid(text) then nullif(json_normalize(to_json(map_from_entries(
        one_of_each(list_sort(at_most(one_of_each(mended_pairs(text)), getvariable('label_limits').labels)))
    )))::varchar, '{}')
end;

create or replace temp macro without_nulls(object) as json_merge_patch('{}', object)::varchar;

-- A span keeps its resource's labels and fields apart, because those of the spans above it come first. Other lines have none.
create or replace temp macro span_labels(own, shared) as labels_over(own, '{"(resource)":' || shared || '}');
create or replace temp macro call_labels(labels) as case when labels is not null then
    labels_over(nullif(json_merge_patch(labels, '{"(resource)":null,"(resource fields)":null}')::varchar, '{}'), labels ->> '(resource)')
end;
create or replace temp macro or_resource(value, labels, name) as coalesce(value, labels -> '(resource fields)' ->> name);

-- Each source's `set`: what its lines take where they say nothing, and the fields in which its format only assumes a value.
set variable constants = from_json(
    $constants::varchar, '"map(varchar, struct(fields map(varchar, varchar), labels varchar, assumed varchar[]))"'
);

create or replace temp macro constant(log_source, name) as getvariable('constants')[log_source].fields[name];

create or replace temp macro or_constant(value, log_source, name) as case
    when getvariable('constants') is null then value
    when value is null or list_contains(getvariable('constants')[log_source].assumed, name)
        then coalesce(constant(log_source, name), value)
    else value
end;

create or replace temp macro with_constants(lines) as table
select * replace (
    coalesce(if(task_rank = 2, constant(log_source, 'task_id'), null), or_constant(task_id, log_source, 'task_id')) as task_id,
    or_constant(role, log_source, 'role') as role,
    or_constant(run_id, log_source, 'run_id') as run_id,
    or_constant(variant, log_source, 'variant') as variant,
    or_constant(release, log_source, 'release') as release,
    or_constant(scope_id, log_source, 'scope_id') as scope_id,
    or_constant(api_key_id, log_source, 'api_key_id') as api_key_id,
    coalesce(model, if(kind = 'call', constant(log_source, 'model'), null)) as model,
    coalesce(service_tier, if(kind = 'call', lower(constant(log_source, 'service_tier')), null)) as service_tier,
    coalesce(speed, if(kind = 'call', lower(constant(log_source, 'speed')), null)) as speed,
    coalesce(inference_geo, if(kind = 'call', lower(constant(log_source, 'inference_geo')), null)) as inference_geo,
    labels_over(labels, getvariable('constants')[log_source].labels) as labels
)
from query_table(lines);
