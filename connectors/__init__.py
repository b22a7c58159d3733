"""The outside world in, typed rows out."""
