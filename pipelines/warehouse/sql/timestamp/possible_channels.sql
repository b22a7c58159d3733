-- A row per kind of step and channel that its line does not rule out.
with possible as (
    select
        terms_id,
        channel.*,
        terms.is_lost,
        is_named(terms.keys, api_key_id, api_key_name) or is_named(terms.scopes, scope_id, scope_name) as is_declared
    from step_terms
    join channels as channel on agree(channel.provider, terms.provider) and agree(channel.model_key, terms.model_key)
    where could_be(terms.keys, (channel.provider, $day, 'key', terms.keys) in (from unlisted_names), api_key_id, api_key_name)
        and could_be(terms.scopes, (channel.provider, $day, 'scope', terms.scopes) in (from unlisted_names), scope_id, scope_name)
)

select
    terms_id, channel_id, width, is_declared or is_lost as is_trusted,
    dense_rank() over (order by provider, api_key_id, scope_id, width) as key_id
from possible
-- A lost call was made with the keys of the calls around it.
qualify is_declared or not is_lost or is_logged_key
    or not bool_or(is_logged_key) over (partition by terms_id, provider)
