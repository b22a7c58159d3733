"""report.html in the data directory, kept in step with the warehouse."""

import os
from collections.abc import Callable
from datetime import timedelta

from tieout.pipelines.page.render import Replay, render_page
from tieout.pipelines.reports.queries import open_warehouse
from tieout.pipelines.reports.report import records
from tieout.pipelines.reports.selection import Selection
from tieout.pipelines.store.layout import locked, write_atomically
from tieout.pipelines.store.versions import open_store
from tieout.schemas.project import Project

SPAN = timedelta(weeks=13)  # so that a night's work does not grow with the years
REPLAY = Replay(days=28, calls=50_000)  # nor with the calls


def update_page(project: Project, warn: Callable[[str], None]) -> None:
    """The page carries the modification time of the warehouse that it shows, so a current one is left alone."""
    page = project.data_dir / "report.html"
    try:
        with locked(open_store(project.data_dir), "page"):
            built_at = project.warehouse.stat().st_mtime_ns
            if page.exists() and page.stat().st_mtime_ns == built_at:
                return
            with open_warehouse(project) as warehouse:
                [extent] = records(warehouse, "extent", Selection())
                first, last = extent["first_day"], extent["last_day"]
                is_long = first and last - first >= SPAN
                recent = Selection(last - SPAN + timedelta(days=1), last) if is_long else Selection()
                write_atomically(
                    page, render_page(warehouse, recent, project.config.budgets, replay=REPLAY).encode()
                )
            os.utime(page, ns=(built_at, built_at))
    except OSError as error:
        warn(f"{page} could not be written: {error.strerror}. The next run tries again.")
