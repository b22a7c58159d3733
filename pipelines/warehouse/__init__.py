"""Building the warehouse from the store: only the days that changed, into a copy that is then swapped in."""
