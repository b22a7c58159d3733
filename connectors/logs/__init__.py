"""Log files in, one shape of line out."""
