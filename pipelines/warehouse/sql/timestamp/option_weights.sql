-- A row per option and channel, with its whole weight there.
select option_id, channel_id, any_value(trust) as trust, steady_sum(weight) as weight from links group by option_id, channel_id
