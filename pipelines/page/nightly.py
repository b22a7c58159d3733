"""report.html in the data directory, kept in step with the warehouse."""

import os
from collections.abc import Callable
from datetime import timedelta

import duckdb

from tieout.connectors.days import DAY
from tieout.pipelines.page.render import SQL, Replay, render_page
from tieout.pipelines.reports.queries import open_warehouse
from tieout.pipelines.reports.report import records
from tieout.pipelines.reports.selection import Selection
from tieout.pipelines.store.layout import scratch_folder, write_atomically
from tieout.pipelines.store.versions import open_store
from tieout.schemas.project import Project

SPAN = timedelta(weeks=13)  # so that a night's work does not grow with the years
MOST_TASKS = 200_000  # nor with the tasks
REPLAY = Replay(days=28, calls=50_000)  # nor with the calls


def update_page(project: Project, warn: Callable[[str], None]) -> None:
    """The page carries the modification time of the warehouse that it shows, so a current one is left alone."""
    page = project.data_dir / "report.html"
    try:
        with scratch_folder(open_store(project.data_dir), "page") as scratch:
            built_at = project.warehouse.stat().st_mtime_ns
            if page.exists() and page.stat().st_mtime_ns == built_at:
                return
            with open_warehouse(project, scratch) as warehouse:
                text = render_page(warehouse, recent(warehouse), project.config.budgets, replay=REPLAY)
                write_atomically(page, text.encode())
            os.utime(page, ns=(built_at, built_at))
    except OSError as error:
        warn(f"{page} could not be written: {error.strerror}. The next run tries again.")
    except duckdb.OutOfMemoryException:
        warn(
            f"{page} was not written: its last day has too many tasks for a run's memory. Use `tieout report --html`."
        )


def recent(warehouse: duckdb.DuckDBPyConnection) -> Selection:
    """The days that the page covers."""
    [extent] = records(warehouse, "extent", Selection())
    first, last = extent["first_day"], extent["last_day"]
    if not first:
        return Selection()
    [(left_out,)] = SQL.run(warehouse, "left_out", last=last, most=MOST_TASKS).fetchall()
    start = max(last - SPAN, left_out or first - DAY) + DAY
    return Selection(start, last) if start > first else Selection()
