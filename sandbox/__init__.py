"""A simulated fleet and its providers. Nothing here imports the rest, so both cannot be wrong together."""
