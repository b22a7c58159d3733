"""The store, the reconciliation and the Dagster assets that run them."""
