-- A row per kind of step and channel that its line does not rule out. A key that has no dollars left is still a rival.
with possible as (
    select
        terms_id, channel_id, provider, api_key_id, scope_id, is_logged_key, terms.is_lost,
        is_named(terms.keys, api_key_id, api_key_name)
            or api_key_id is null and is_named(terms.scopes, scope_id, scope_name) as is_declared
    from step_terms
    join (
        select distinct channel_id, provider, api_key_id, api_key_name, scope_id, scope_name, model_key, kind, is_logged_key
        from day_charges
    ) as channel on agree(channel.provider, terms.provider) and agree(channel.model_key, terms.model_key)
    where not (terms.has_unrouted_fee and is_tool(kind))
        and could_be(
            terms.keys, (provider, $day, 'key', terms.keys) in (from unlisted_names), api_key_id, api_key_name,
            declared := terms.source_keys
        )
        and could_be(
            terms.scopes, (provider, $day, 'scope', terms.scopes) in (from unlisted_names), scope_id, scope_name,
            declared := terms.source_scopes
        )
),

rivals as (
    select
        *,
        min((api_key_id, scope_id)) over own is not distinct from max((api_key_id, scope_id)) over own as is_only_key
    from possible
    window own as (partition by terms_id, provider)
    -- A lost call was made with the keys of the calls around it.
    qualify is_declared or not is_lost or is_logged_key or not bool_or(is_logged_key) over own
)

select distinct
    terms_id, channel_id, width, is_lost, is_only_key,
    is_declared or is_lost and is_logged_key as is_trusted,
    dense_rank() over (order by provider, api_key_id, scope_id, width) as key_id
from rivals
join (select channel_id, width from channels) using (channel_id)
