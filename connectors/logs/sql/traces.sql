-- The calls and tool calls in `spans`. Each takes its labels from the nearest span above it that has them.
create or replace temp table nodes as
select *, hash(trace_id, span_id) as node, hash(trace_id, parent_span_id) as parent
from spans
where span_id is not null
qualify row_number() over (partition by trace_id, span_id order by output_tokens desc, source_file, source_line) = 1;

create or replace temp table lineage as
with recursive steps as (
    select node as start, node, parent, 0 as depth from nodes where kind <> 'span'
    union all
    select start, nodes.node, nodes.parent, depth + 1
    from steps
    join nodes on nodes.node = steps.parent
    where nodes.node <> start and depth < 200  -- links that go round in a circle end here
)

select start, node, depth from steps;

create or replace temp view span_calls as
with nested as (
    select
        inside.node as inner_node,
        outside.node as outer_node,
        inside.input_tokens is not null as inner_has_usage,
        outside.input_tokens is not null as outer_has_usage
    from lineage
    join nodes as inside on inside.node = lineage.start
    join nodes as outside on outside.node = lineage.node
    where depth > 0 and inside.kind = outside.kind and (inside.kind = 'call' or inside.tool = outside.tool)
),

-- Wrappers repeat, or add up, the usage of the spans inside them.
wrappers as (select outer_node as node from nested where inner_has_usage or not outer_has_usage),

repeats as (
    from wrappers
    union all
    select inner_node from nested where not inner_has_usage and outer_node not in (from wrappers)
),

inherited as (
    select
        start as node,
        arg_min(task_id, task_rank * 1000 + depth) as task_id,
        min(task_rank) as task_rank,
        max(attempt) as attempt,
        arg_min(columns(['role', 'run_id', 'variant', 'release', 'scope_id', 'api_key_id']), depth)
    from lineage
    join nodes using (node)
    group by start
)

select
    nodes.* exclude (
        node, parent, task_id, task_rank, attempt, role, run_id, variant, release, scope_id, api_key_id
    ) replace (
        coalesce(request_id, trace_id || ':' || span_id) as request_id,
        null::varchar as trace_id,
        null::varchar as span_id,
        null::varchar as parent_span_id
    ),
    inherited.* exclude (node)
from nodes
join inherited using (node)
anti join repeats using (node);
