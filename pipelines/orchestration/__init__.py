"""Dagster: assets, checks and the schedule around `refresh`, and the home that keeps their history."""
