-- A row per option, with the scale that fitting starts from.
select option_id, presence ** 6 + 1e-6 as scale from model_options
