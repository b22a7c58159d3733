"""report.html in the data directory, kept in step with the warehouse."""

import os
from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta

import duckdb

from tieout.connectors.days import DAY
from tieout.pipelines.page.render import Extent, Replay, render_page
from tieout.pipelines.reports.queries import open_warehouse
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
                days, extent = recent(Extent.of(warehouse, Selection()))
                text = render_page(warehouse, days, project.config.budgets, replay=REPLAY, extent=extent)
                write_atomically(page, text.encode())
            os.utime(page, ns=(built_at, built_at))
    except OSError as error:
        warn(f"{page} could not be written: {error.strerror}. The next run tries again.")
    except duckdb.OutOfMemoryException:
        warn(
            f"{page} was not written: its last day has too many tasks for a run's memory. Use `tieout report --html`."
        )


def recent(whole: Extent) -> tuple[Selection, Extent]:
    """The days that the page covers."""
    days, tasks = dict[date, int](), 0
    for day, count in sorted(whole.tasks_by_day.items(), reverse=True):
        last = next(iter(days), day)
        if day <= last - SPAN or (count and tasks >= MOST_TASKS):
            return Selection(max(day, last - SPAN) + DAY, last), replace(whole, tasks_by_day=days)
        days[day], tasks = count, tasks + count
    return Selection(), whole
