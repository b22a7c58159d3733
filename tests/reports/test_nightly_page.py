from datetime import timedelta

import pytest
from scenario import DAY

from tieout.pipelines.page.nightly import update_page


def test_a_run_writes_the_page_only_when_it_is_out_of_date(team):
    (team.folder / "tieout.toml").write_text(f'start = {DAY}\n[[logs]]\npaths = ["logs/*"]')
    page = team.project.data_dir / "report.html"
    team.task("ancient", 9, day=DAY - timedelta(days=91))
    team.task("first", 1)
    assert team.tieout("run").status == 0
    written = page.stat()
    assert ">first<" in page.read_text() and "ancient" not in page.read_text()

    team.run()
    update_page(team.project, pytest.fail)
    assert page.stat().st_ctime_ns == written.st_ctime_ns

    team.task("second", 2)
    team.run()
    update_page(team.project, pytest.fail)
    assert ">second<" in page.read_text()


def test_the_page_covers_only_the_last_days_of_very_many_tasks(team, monkeypatch):
    monkeypatch.setattr("tieout.pipelines.page.nightly.MOST_TASKS", 3)
    for name, age in (("oldest", 2), ("middle-1", 1), ("middle-2", 1), ("newest-1", 0), ("newest-2", 0)):
        team.task(name, 1, day=DAY - timedelta(days=age))
    team.run()
    update_page(team.project, pytest.fail)
    page = (team.project.data_dir / "report.html").read_text()
    assert ">middle-1<" in page and ">middle-2<" in page and "oldest" not in page
