-- A row per owner in the config.
select distinct provider, owner_labels from configured_owners
