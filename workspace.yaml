# For `dagster dev` in this checkout. It reads ./tieout.toml, or the file that TIEOUT_CONFIG names.
load_from:
  - python_module: tieout.pipelines.definitions
