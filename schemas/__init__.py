"""Each table and the config, declared once."""
