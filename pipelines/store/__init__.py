"""The record: what providers and logs said, as Parquet files by day. The warehouse is built from this alone."""
