-- The one reader of usage. A format finds a call's usage and lists its `members`, and `with_counts` reads them by the
-- names in dialects.py. It gives a row per billed call, with `used` null where the line has no usage.
-- The format then says whether the line `has_counts`, since some write zeros for a usage that they do not know.
set variable usage_names = string_split($names, ' ');
set variable usage_meanings = string_split($meanings, ' ');

-- A cast to an enum is a hash lookup, where a list or a map would be searched.
create or replace temp type usage_name as enum (select unnest(getvariable('usage_names')));
create or replace temp type usage_meaning as enum (select unnest(getvariable('usage_meanings')));

-- Each meaning is a bit, so that a set of them is a number, and asking for one that a usage lacks costs nothing.
create or replace temp macro bit_for(meaning) as 1::bigint << enum_code(meaning::usage_meaning);
create or replace temp macro has(meanings, meaning) as meanings & bit_for(meaning) > 0;
create or replace temp macro meanings_like(pattern) as
    list_bit_or([bit_for(meaning) for meaning in enum_range(null::usage_meaning) if regexp_matches(meaning, pattern)]);

set variable usage_bits = [if(meaning = 'ignored', 0, bit_for(meaning)) for meaning in getvariable('usage_meanings')];
set variable media_bits = meanings_like('_(audio|image|video|pages)$');
set variable uncompared_bits = meanings_like('^(tier|speed|geo|unpriced)$');

-- A cast that fails takes as long as ten whole lines, so a name is first sought in a sieve of the known ones' hashes.
create or replace temp macro mesh(name) as (hash(name) & 1048575)::integer;
set variable usage_sieve = (select bitstring_agg(mesh(name), 0, 1048575) from unnest(getvariable('usage_names')) as names(name));

create or replace temp macro meaning_of(name) as case when get_bit(getvariable('usage_sieve'), mesh(name)) = 1 then
    getvariable('usage_bits')[enum_code(try_cast(name as usage_name)) + 1]
end;

-- Parsing twice is three times as fast as making a map.
create or replace temp macro members_of(text) as case when text <> '' then
    list_zip(try(json_keys(text)), try(json_extract_string(text, '$.*')))::struct(key varchar, value varchar)[]
end;

-- A list of counts by modality or lifetime stands for an object. The OpenAI Agents SDK wraps its details in a list.
create or replace temp macro parts_of(member) as case
    when starts_with(member.value, '{') then members_of(member.value)
    when regexp_matches(member.value, '^\[\s*\{[^{}]*"(modality|ttl)"') then [
        {
            key: lower(coalesce(part.modality, part.ttl, 'text')),
            value: coalesce(part.tokenCount, part.token_count, part.inputTokens)
        }
        for part in shaped(member.value, '[{
            "modality": "varchar", "ttl": "varchar", "tokenCount": "varchar", "token_count": "varchar", "inputTokens": "varchar"
        }]')
    ]
    else members_of(text_at(member.value, '/0'))
end;

create or replace temp macro has_parts(member) as case
    when member.value >= '[' then starts_with(member.value, '{') or (ends_with(member.key, 'etails') and regexp_matches(member.value, '^\[\s*\{'))
    else false
end;

create or replace temp macro parents_in(members) as list_filter(members, lambda member: has_parts(member));

-- One level of nesting, opened into names with dots.
create or replace temp macro parts_in(parents) as
    flatten([[{key: member.key || '.' || part.key, value: part.value} for part in parts_of(member)] for member in parents]);

-- A member's meaning: 0 where it is blank or ignored, and null where its name is unknown.
create or replace temp macro bit_of(member) as if(member.value <> '', meaning_of(member.key), 0);

-- A cast that fails is slow, so words and objects are not tried.
create or replace temp macro amounts_of(members) as [if(member.value >= 'A', 'nan'::double, number(member.value)) for member in members];

create or replace temp macro value_of(members, name) as [member.value for member in members if member.key = name][1];

-- Anthropic lists a request's steps: replies, compactions, advisors, and the attempts of a model that declined. Such an
-- attempt is billed if it gave output.
create or replace temp macro steps_in(text) as
    case when regexp_matches(text, '"(compaction|advisor_message|fallback_message)"') then shaped(text, '["varchar"]') end;

create or replace temp macro sum_at(steps, pointer) as list_sum([try_cast(text_at(step, pointer) as double) for step in steps]);

-- The steps are believed over the top-level count, which can be the first reply's, all the replies' or, in LiteLLM, all the steps'.
create or replace temp macro by_steps(own, pointer, top_level) as case
    when own is null then top_level
    else list_sum([coalesce(sum_at(own.replies, pointer), top_level), sum_at(own.compactions, pointer)])
end;

-- Of several names for one count, the first that is not zero gives it.
create or replace temp macro given(counts, meaning) as
    case when has(counts.filled, meaning) then counts.amounts[list_position(counts.meanings, bit_for(meaning))] end;
create or replace temp macro amount(counts, meaning) as coalesce(given(counts, meaning), 0);

-- Whether two names for one count differ. Pydantic AI's `details` are the provider's own, which leave out compactions.
create or replace temp macro names_differ(counts, members) as case when bit_count(counts.filled) < list_count(counts.meanings) then list_bool_or([
    case when meaning & getvariable('uncompared_bits') = 0 and counts.amounts[place] <> counts.amounts[list_position(counts.meanings, meaning)]
        then not starts_with(members[place].key, 'details.')
    end
    for meaning, place in counts.meanings
]) end;

create or replace temp macro word(counts, members, meaning) as
    case when has(counts.filled, meaning) then members[list_position(counts.meanings, bit_for(meaning))].value end;

-- A `way` of counting says which parts lie beside the input and output counts, and not inside them. It is the sum of
-- 1 for reasoning, 2 for what tools fetched, 4 for the cache and 8 for media.
create or replace temp macro beside(way, part, tokens) as if(way & part > 0, tokens, 0);

create or replace temp macro all_beside(parts, way) as
    beside(way, 1, parts.reasoning) + beside(way, 2, parts.fetched) + beside(way, 4, parts.cache) + beside(way, 8, parts.media);

create or replace temp macro with_counts(lines) as table
with keyed as (select *, [member.key for member in members] as keys from query_table(lines)),

stepped as (select *, steps_in(members[list_position(keys, 'iterations')].value) as steps from keyed),

served as (
    select
        *,
        [text_at(step, '/model') for step in steps if text_at(step, '/type') = 'fallback_message'][-1] as served_by
    from stepped
),

listed as (
    select
        *,
        [step for step in steps if text_at(step, '/type') = 'advisor_message'] as advisors,
        [
            step for step in steps
            if text_at(step, '/type') = 'message' and text_at(step, '/model') <> served_by
                and text_at(step, '/output_tokens') <> '0'
        ] as declined,
        case when steps is not null then {
            replies: [
                step for step in steps
                if text_at(step, '/type') = 'fallback_message'
                    or (text_at(step, '/type') = 'message' and (text_at(step, '/model') <> served_by) is not true)
            ],
            compactions: [step for step in steps if text_at(step, '/type') = 'compaction']
        } end as own_steps
    from served
),

numbered as (
    select *, unnest(range(-coalesce(len(declined), 0), coalesce(len(advisors), 0) + 1)) as turn_number from listed
),

picked as (
    select
        *,
        turn_number = 0 as is_own,
        case when turn_number > 0 then advisors[turn_number] when turn_number < 0 then declined[turn_number] end as other
    from numbered
),

calls as (
    select * exclude (turn_number, other, advisors, declined, served_by, steps) replace (
        if(is_own, coalesce(served_by, model), coalesce(text_at(other, '/model'), model)) as model,
        if(is_own, request_id, request_id || if(turn_number > 0, ':advisor', ':declined') || abs(turn_number)) as request_id,
        if(is_own, own_steps, null) as own_steps,
        if(
            is_own,
            members,
            members_of(other) || [member for member in members if member.key in ('service_tier', 'inference_geo')]
        ) as members
    )
    from picked
),

top_level as (
    select
        * exclude (keys),
        parents_in(members) as parents,
        is_own and list_contains(keys, 'prompt_tokens_details') as has_chat_details,
        is_own and list_contains(keys, 'promptTokens') as may_be_beside,  -- Vercel's AI SDK 4 leaves out Claude's cache
        -- Before version 6, Vercel's AI SDK gave Claude's uncached input and cache reads, and none of its writes.
        case when is_own and list_contains(keys, 'cachedInputTokens') then
            model ilike '%claude%' and value_of(members, 'cachedInputTokens') <> '0'
            and len([1 for key in keys if regexp_matches(key, '(?i)TokenDetails|write|creation')]) = 0
        end as hides_writes
    from calls
),

second_level as (select *, parts_in(parents) as children, parents_in(children) as inner_parents from top_level),

third_level as (
    select * exclude (parents, inner_parents) replace (case
        when len(inner_parents) > 0 then [member for member in children if not has_parts(member)] || parts_in(inner_parents)
        else children
    end as children)
    from second_level
),

-- These lists have an entry for each of `members || children`, whose text is not joined unless a doubt needs it.
named as (
    select
        *,
        [if(has_parts(member), 0, bit_of(member)) for member in members] || [bit_of(member) for member in children] as known,
        amounts_of(members) || amounts_of(children) as amounts
    from third_level
),

indexed as (
    select
        *,
        [if(amounts[place] <> 0 and meaning > 0, meaning, null) for meaning, place in known] as meanings,
        coalesce(list_bit_or(known), 0) as present,
        case when list_position(known, null) is not null then [
            left(member.key, 80) for member, place in members || children
            if case when known[place] is null and amounts[place] <> 0 then
                not regexp_matches(member.key, '(?i:cost|price|usd|duration|latency|seconds|second$|_ms$|rat(e|io)$|limit|max)|(^|[._])time|Time')
                and if(
                    try_cast(member.value as double) is null,
                    regexp_matches(member.value, '(?i)token\w*\W{1,4}[1-9]|^\[object'),
                    try_cast(member.value as double) <> 0
                    and regexp_matches(member.key, '(?i)token|cach|input|output|prompt|completion|reason|thought|search')
                )
            end
        ] end as unknown
    from named
),

stated as (
    select
        *,
        has(present, 'rest') as is_split,
        has(present, 'billed') as is_billed,
        -- LangChain's count for a tier is the input less cache reads. Langfuse takes it out of the input.
        coalesce(given(counts, 'billed'), given(counts, 'prompt'), given(counts, 'input'), greatest(given(counts, 'rest'), given(counts, 'priority'), given(counts, 'flex')), 0)
            as stated_input,
        coalesce(given(counts, 'output'), given(counts, 'tier_output'), 0) as stated_output,
        if(is_billed, 0, coalesce(given(counts, 'cached'), given(counts, 'read'), 0)) as reads,
        given(counts, 'write_1h') as long_writes,
        coalesce(given(counts, 'written'), given(counts, 'write')) as named_writes,
        amount(counts, 'write_5m') as short_writes,
        coalesce(given(counts, 'thoughts'), given(counts, 'reasoning'), 0) as thinking,
        amount(counts, 'fetched') as fetched,
        counts.filled & getvariable('media_bits') > 0 as has_media
    from (select *, {meanings: meanings, amounts: amounts, filled: coalesce(list_bit_or(meanings), 0)} as counts from indexed)
),

parted as (
    select
        *,
        -- Where Langfuse is given writes by lifetime, what is left under their plain name is the rest of them.
        case
            when named_writes is null then short_writes + coalesce(long_writes, 0)
            when is_split then greatest(named_writes, short_writes + coalesce(long_writes, 0))
            else named_writes
        end as writes,
        -- Up to 1.77.1 LiteLLM left cache writes out of the prompt and the total. It had none of these details then.
        has_chat_details and not has(present, 'written') and not has(present, 'input_text')
            and not has(present, 'write_1h') as omits_writes,
        if(is_split, amount(counts, 'input_audio') + amount(counts, 'input_image') + amount(counts, 'input_video') + amount(counts, 'input_text'), 0)
            as input_parts,
        if(
            is_split,
            amount(counts, 'output_audio') + amount(counts, 'output_image') + amount(counts, 'output_video') + amount(counts, 'output_text')
            + amount(counts, 'accepted') + amount(counts, 'rejected'),
            0
        ) as output_parts,
        given(counts, 'total') - stated_input - stated_output as gap
    from stated
),

sized as (
    select
        *,
        if(omits_writes, 0, writes) as writes_counted,
        {reasoning: thinking, fetched: fetched, cache: reads + writes_counted, media: input_parts + output_parts} as parts
    from parted
),

-- The names suggest a way. A part that is larger than its whole cannot be inside it.
presumed as (
    select
        *,
        (thinking > stated_output)::int + 4 * (reads + writes_counted > stated_input)::int as forced,
        forced | case when is_split then 15 else
            has(counts.filled, 'thoughts')::int + 2 + 4 * (not (
                has(present, 'prompt')
                or ((has(present, 'cached') or has(present, 'written'))
                    and not has(present, 'read') and not has(present, 'write'))
            ))::int
        end as usual
    from sized
),

-- A stated total settles it: the nearest way that comes to the total is taken.
tied as (
    select
        *,
        case when gap is null or gap - all_beside(parts, usual) in (0, writes - writes_counted) then usual else [
            xor(usual, change) | forced
            for change in [1, 2, 4, 8, 3, 5, 6, 9, 10, 12, 7, 11, 13, 14, 15]
            if all_beside(parts, xor(usual, change) | (forced & 1)) = gap
        ][1] end as tying
    from presumed
),

-- But some totals leave out a cache that is beside the input, as Strands's do for Claude. So a total with no room for a
-- cache that is only listed on its own settles nothing about it, and the names decide.
weighed as (
    select
        *,
        case when gap is not null and tying & 4 = 0 and parts.cache > 0 then not has(present, 'cached') and if(
            has(present, 'prompt'),
            model ilike '%claude%' and has(present, 'read') and not has(present, 'write'),
            not has(present, 'written')
        ) end as may_omit_cache,
        coalesce(tying | if(may_omit_cache, usual & 4, 0), usual) as way
    from tied
),

settled as (
    select
        *,
        stated_input + beside(way, 2, fetched) + beside(way, 8, input_parts)
            + beside(way, 4, reads + writes_counted) - reads - writes_counted as uncached,
        stated_output + beside(way, 1, thinking) + beside(way, 8, output_parts) as produced,
        -- A document's pages are priced as images.
        case when has_media then [
            {
                kind: kind,
                cached: amount(counts, 'cached_' || kind) + if(kind = 'image', amount(counts, 'cached_pages'), 0),
                input: amount(counts, 'input_' || kind) + amount(counts, 'fetched_' || kind)
                    + if(kind = 'image', amount(counts, 'input_pages') + amount(counts, 'fetched_pages'), 0),
                output: amount(counts, 'output_' || kind) + if(kind = 'image', amount(counts, 'output_pages'), 0)
            }
            for kind in ['audio', 'image', 'video']
        ] end as media
    from weighed
),

fitted as (
    select
        *,
        list_sum([greatest(part.input - part.cached, 0) for part in media]) <= uncached
        and list_sum([part.cached for part in media]) <= reads
        and list_sum([part.output for part in media]) <= produced as media_fit
    from settled
)

select
    * exclude (
        own_steps, may_be_beside, hides_writes, has_chat_details, members, children, known, present, meanings, amounts, counts, parts, unknown, is_split, is_billed, stated_input, stated_output,
        reads, long_writes, named_writes, short_writes, thinking, fetched, has_media, writes, omits_writes, input_parts,
        output_parts, gap, writes_counted, forced, usual, tying, may_omit_cache, way, uncached, produced, media, media_fit
    ),
    case when members is not null then {
        names_counts: has(present, 'input') or has(present, 'prompt') or has(present, 'output'),
        is_empty: uncached = 0 and reads = 0 and writes = 0 and produced = 0 and own_steps is null,
        input_tokens: by_steps(own_steps, '/input_tokens', uncached),
        cache_read_tokens: by_steps(own_steps, '/cache_read_input_tokens', reads),
        cache_write_tokens: by_steps(own_steps, '/cache_creation_input_tokens', writes),
        cache_write_1h_tokens: coalesce(
            by_steps(own_steps, '/cache_creation/ephemeral_1h_input_tokens', long_writes),
            if(has(present, 'write_1h'), 0, null)
        ),
        output_tokens: by_steps(own_steps, '/output_tokens', produced),
        summed_prompts: nullif(
            greatest(try_cast(given(counts, 'requests') as integer), len(own_steps.replies) + len(own_steps.compactions), 1), 1
        ),
        web_search_requests: if(has(present, 'searches'), amount(counts, 'searches'), null),
        service_tier: coalesce(
            word(counts, members, 'tier'),
            case when has(present, 'priority') then 'priority' when has(present, 'flex') then 'flex' end
        ),
        speed: word(counts, members, 'speed'),
        inference_geo: word(counts, members, 'geo'),
        media_tokens: case when media_fit then nullif(to_json(map_from_entries([
            entry for entry in flatten([[
                {key: 'input_' || part.kind, value: try_cast(part.input - part.cached as bigint)},
                {key: 'cache_read_' || part.kind, value: try_cast(part.cached as bigint)},
                {key: 'output_' || part.kind, value: try_cast(part.output as bigint)}
            ] for part in media]) if entry.value > 0
        ]))::varchar, '{}') end,
        doubt: case
            when len(unknown) > 0 then 'it has token counts under unknown names: ' || array_to_string(list_sort(unknown)[:5], ', ')
            when own_steps is null and (
                names_differ(counts, members || children)
                or given(counts, 'cached') <> given(counts, 'read')
                or given(counts, 'written') <> given(counts, 'write')
                or given(counts, 'thoughts') <> given(counts, 'reasoning')
                or given(counts, 'prompt') - given(counts, 'input') not in (0, reads, reads + writes)
            ) then 'it gives one count under two names, and they differ'
            when tying is null then 'its counts do not come to its stated total'
            when may_omit_cache then 'either its input includes its cached tokens, or its total leaves them out'
            when may_be_beside and gap is null and way & 4 = 0 and reads + writes > 0 and not has(present, 'cached')
                then 'nothing says whether its cache counts are inside its prompt, so they are taken to be'
            when omits_writes and writes between 1 and uncached and gap is distinct from writes
                then 'nothing says whether its cache writes are inside its prompt, so they are counted beside it'
            when not media_fit then 'its audio, image or video tokens do not fit in its counts'
            when hides_writes then 'it has no count of cache writes, and its cache reads may be beside its input'
            when has(counts.filled, 'unpriced') then 'it used seconds of audio, searches or tools that have no price here'
            when produced > 0 and uncached + reads + writes = 0 and own_steps is null then 'it counts output but no input'
            -- A total shows that the output was nothing, and some models have none to count.
            when produced = 0 and uncached + reads + writes > 0 and gap is null and own_steps is null
                and not has(present, 'output') and has_output(model)
                then 'it counts input but has no count of output'
        end
    } end as used
from fitted;
