"""Reading the published warehouse. Nothing here imports Dagster, pandera or polars, so that it starts quickly."""
