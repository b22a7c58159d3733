# Dagster's settings for several machines: history in Postgres, and each run on a Celery worker.
# Copy this to DATA_DIR/dagster/dagster.yaml. See docs/scaling.md.
storage:
  postgres:
    postgres_url:
      env: DAGSTER_POSTGRES_URL

run_launcher:
  module: dagster_celery.launcher
  class: CeleryRunLauncher
  config:
    broker:
      env: CELERY_BROKER_URL
    backend:
      env: CELERY_RESULT_BACKEND

telemetry:
  enabled: false

nux:
  enabled: false

# File locks put runs in order. With a limit, runs that were killed would hold their places for good.
concurrency:
  runs:
    max_concurrent_runs: -1

# Runs report through events. Capturing stdout as well would start extra processes for every run.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

# Or each run would print every event. The UI shows them all either way.
python_logs:
  python_log_level: WARNING
