"""The job as `tieout run` starts it: in this process, and on record like any other run."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import date

from tieout.pipelines.orchestration.alerts import alert_on_error
from tieout.pipelines.orchestration.assets import StepFailure, Watcher
from tieout.pipelines.orchestration.dagster_internals import create_run, execute_here
from tieout.pipelines.orchestration.home import open_instance
from tieout.pipelines.orchestration.jobs import JOB, build_definitions
from tieout.pipelines.orchestration.names import FROM_TAG, LOCATION, PROVIDERS_TAG, TO_TAG, Names
from tieout.schemas.errors import Terminated
from tieout.schemas.project import Project

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run_in_process(
    project: Project, providers: Sequence[str], span: tuple[date, date] | None, watcher: Watcher
) -> None:
    """Pull these providers' days in `span`, or else their due days. Raises TieoutError if any failed.

    After KeyboardInterrupt or Terminated the run is closed but its thread goes on, so the caller ends the process.
    """
    job = build_definitions(project, Names(), watcher).resolve_job_def(JOB)
    tags = {FROM_TAG: str(span[0]), TO_TAG: str(span[1])} if span else {}
    if set(providers) != project.config.providers.keys():
        tags[PROVIDERS_TAG] = ",".join(providers)
    with alert_on_error(project, watcher.on_warning), open_instance(project) as instance:
        run = create_run(instance, job, LOCATION, QUIET, tags)
        try:
            # On the main thread Dagster would take the signals, and wait for every pull to end.
            thread = ThreadPoolExecutor(1)
            return result_of(thread.submit(execute_here, instance, job, run))
        except StepFailure as failure:  # the step has sent its own alert
            error = failure.error
        except KeyboardInterrupt:
            instance.report_run_canceled(run, "Interrupted by Ctrl-C.")
            raise
        except Terminated as stop:
            instance.report_run_failed(run, str(stop))
            raise
    raise error


def result_of(work: Future[None]) -> None:
    while wait([work], timeout=0.1).not_done:  # polars makes a wait with no timeout deaf to Ctrl-C
        pass
    work.result()
