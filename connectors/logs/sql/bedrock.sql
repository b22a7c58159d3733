-- Makes `parsed` from Bedrock's invocation logs, a row per invocation. The record's own counts come first. The reply, where
-- it was logged, adds the cache's lifetimes, and the cache counts that older records lack.
create or replace temp view parsed with (defer_binding) as
with replies as (
    select *, try(json_extract_string(body, [
        '$.id', '$[0].message.id', '$.model', '$[0].message.model', '$.serviceTier.type',
        '$.usage', '$[0].message.usage', '$[#-1].usage', '$[#-1].metadata.usage', '$[#-1]."amazon-bedrock-invocationMetrics"'
    ])) as reply
    from fields
),

reports as (
    select
        * replace (
            -- Other logs know a call by its reply's id.
            coalesce([id for id in reply[:2] if starts_with(id, 'msg_')][1], request_id) as request_id,
            -- An application's profile does not say which model is behind it.
            if(contains(model, ':application-inference-profile/'), coalesce(reply[3], reply[4], model), model) as model,
            reply[5] as service_tier
        ),
        [
            {key: 'inputTokens', value: prompt},
            {key: 'outputTokens', value: completion},
            {key: 'cacheReadInputTokenCount', value: cached},
            {key: 'cacheWriteInputTokenCount', value: written}
        ] || [
            member for member in flatten([members_of(usage) for usage in coalesce(reply[6:], [])])
            if starts_with(member.key, 'cache') or member.key = 'service_tier'
        ] as members
    from replies
),

named as (select *, [1 for member in members if starts_with(member.key, 'cache') and member.value <> ''] = [] as lacks_cache from reports)

select
    * replace (
        instant(coalesce(timestamp, broken_at)) as timestamp,
        coalesce(provider, if(getvariable('source_provider') is null, 'bedrock', null)) as provider,
        case when asks_for_cache and lacks_cache then 'it asked for caching, and has no cache counts' end as doubt,
        case when type is distinct from 'ModelInvocationLog' then 'the line is not from a Bedrock invocation log' end as problem
    ),
    not used.is_empty as has_counts,
    'call' as kind
from with_counts(named)
where error is null or not used.is_empty;  -- a request that was refused is not billed
