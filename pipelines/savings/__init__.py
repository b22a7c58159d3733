"""How to spend less: the past, replayed under another policy."""
