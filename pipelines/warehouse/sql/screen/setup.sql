-- Tallies are by kind of token. Cache writes go with uncached input, because some providers count them as that.
create macro kind_of(component) as case base_of(component) when 'cache_read' then 'cached' when 'output' then 'output' else 'fresh' end;

-- The tallies of rows that have the three kinds as columns, in place of those.
create macro as_tallies(counts) as table
select * exclude (model, tokens, token_usd), tokens * token_usd as usd
from (from query_table(counts) unpivot (tokens for kind in (fresh, cached, output)))
join token_values using (provider, day, model, kind)
where tokens > 0;

-- Its file says what a row is.
create table twins (call_id ubigint);

create macro is_billable(call, covers_until) as not call.is_subscription and not coalesce(call.timestamp >= covers_until, false);
