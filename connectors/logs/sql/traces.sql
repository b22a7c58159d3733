-- The calls and tool calls in `spans`. Each takes its labels from the nearest span above it that has them, or else from its resource.
create or replace temp table nodes as
select
    *,
    hash(trace_id, span_id) as node,
    hash(trace_id, parent_span_id) as parent,
    input_tokens + cache_read_tokens + cache_write_tokens + output_tokens as size
from settled_spans;

-- Few spans have copies, so only those are sorted.
delete from nodes where rowid in (
    select rowid from nodes
    where node in (select node from nodes group by node having count(*) > 1)
    qualify row_number() over (
        partition by trace_id, span_id order by revision desc, output_tokens desc, source_file, source_line
    ) > 1
);

create or replace temp table lineage as
with recursive steps as (
    select node as start, node, parent, 0 as depth, false as is_past_tool from nodes where kind <> 'span'
    union all
    select start, nodes.node, nodes.parent, depth + 1, is_past_tool or nodes.kind = 'tool'
    from steps
    join nodes on nodes.node = steps.parent
    where nodes.node <> start and depth < 200  -- links that go round in a circle end here
)

select start, node, depth, is_past_tool from steps;

create or replace temp view span_calls as
with nested as (
    select
        inside.node as inner_node,
        outside.node as outer_node,
        inside.size as inner_size,
        outside.size as outer_size,
        ends_with(outside.log_source, '(langfuse)') as is_generation
    from lineage
    join nodes as inside on inside.node = lineage.start
    join nodes as outside on outside.node = lineage.node
    where depth > 0 and inside.kind = outside.kind and if(
        inside.kind = 'call',
        not is_past_tool or outside.revision < 0,  -- a call that a tool makes is not the call that asked for the tool
        inside.tool = outside.tool
    )
),

-- Wrappers repeat, or add up, the usage of the spans inside them. A Langfuse generation is a call of its own otherwise.
wrappers as (
    select outer_node as node
    from nested
    group by outer_node, outer_size, is_generation
    having outer_size is null or if(
        is_generation, bool_or(inner_size = outer_size) or sum(inner_size) = outer_size, count(inner_size) > 0
    )
),

-- Some emitters link no span to its parent. An agent's span then repeats the loose calls that follow it in its trace.
loose_agents as (
    select agent.node, sum(call.size) >= agent.size as is_covered
    from nodes as agent
    join nodes as call on call.trace_id = agent.trace_id and call.timestamp >= agent.timestamp
    where agent.revision < 0 and agent.size is not null and agent.node not in (from wrappers)
        and call.revision >= 0 and call.size is not null and call.parent not in (select node from nodes)
    group by agent.node, agent.size
),

repeats as (
    from wrappers
    union all
    select node from loose_agents where is_covered
    union all
    select inner_node from nested where inner_size is null and outer_node not in (from wrappers)
),

inherited as (
    select
        start as node,
        arg_min(task_id, task_rank * 1000 + depth) as task_id,
        min(task_rank) as task_rank,
        max(attempt) as attempt,
        labels_by_rank(list((depth, labels)) filter (labels is not null)) as labels,
        arg_min(columns(['role', 'run_id', 'variant', 'release', 'scope_id', 'api_key_id']), depth)
    from lineage
    join nodes using (node)
    group by start
)

select
    nodes.* exclude (
        node, parent, size, task_id, task_rank, attempt, labels, role, run_id, variant, release, scope_id, api_key_id
    ) replace (
        coalesce(request_id, trace_id || ':' || span_id) as request_id,
        greatest(revision, 0) as revision,
        if(loose_agents.node is null, usage_doubt, 'it is an agent''s total, and may repeat calls in its trace') as usage_doubt,
        null::varchar as trace_id,
        null::varchar as span_id,
        null::varchar as parent_span_id
    ),
    inherited.* exclude (node) replace (
        call_labels(inherited.labels) as labels,
        or_resource(inherited.role, inherited.labels, 'role') as role,
        or_resource(inherited.run_id, inherited.labels, 'run_id') as run_id,
        or_resource(inherited.variant, inherited.labels, 'variant') as variant,
        or_resource(inherited.release, inherited.labels, 'release') as release,
        or_resource(inherited.scope_id, inherited.labels, 'scope_id') as scope_id,
        or_resource(inherited.api_key_id, inherited.labels, 'api_key_id') as api_key_id
    )
from nodes
join inherited using (node)
left join loose_agents using (node)
anti join repeats using (node);
