"""Tests that share a run, which costs much the same for thirty small stories as for one.

    @shares_runs
    def test_a_call_is_billed(story):
        story.bill("4.00", quantity=MILLION)
        story.call("a", input_tokens=MILLION)
        yield  # the run
        assert story.cost_by_task() == {"a": 4}

A story is written as if it were alone. Its days are moved to a stretch of their own, its tasks are numbered, and it
sees only its own rows. So it cannot have settings, request ids or undated lines: those need a `scenario`. A test that
is chosen by itself has the run to itself.
"""

import json
import re
from datetime import date, timedelta
from functools import wraps

from scenario import DAY, NOW, Scenario, query_warehouse

from tieout.connectors.bill import Bill
from tieout.pipelines.refresh import refresh
from tieout.pipelines.store.bills import save_pull
from tieout.pipelines.store.versions import open_store
from tieout.schemas.project import load_project
from tieout.schemas.table import dtypes
from tieout.schemas.warehouse import TABLES

LONGEST = timedelta(days=21)
STRETCH = timedelta(days=28)  # which leaves more days between two stories than a day's figures depend on
CONFIG = f"""start = {DAY}
[providers.anthropic]
base_url = "http://127.0.0.1:9"
[[logs]]
paths = ["*/logs/*"]
[[logs]]
paths = ["*/other.jsonl"]
"""


class Story(Scenario):
    def __init__(self, project_folder, number):
        super().__init__(project_folder / str(number))
        self.shift, self.prefix, self.last_day = number * STRETCH, f"{number}/", DAY

    def configure(self):
        """It takes no settings."""

    def moved(self, value):
        if isinstance(value, dict):
            return {name: self.moved(each) for name, each in value.items()}
        return value + self.shift if isinstance(value, date) else value

    def text_of(self, line):
        day = date.fromisoformat(line["timestamp"][:10])
        self.last_day = max(self.last_day, day)
        task = line["task_id"] and self.prefix + line["task_id"]
        return json.dumps(
            line | {"timestamp": f"{day + self.shift}{line['timestamp'][10:]}", "task_id": task}
        )

    def save_bills(self, store):
        self.last_day = max([self.last_day, *self.lines])
        assert self.last_day < DAY + LONGEST
        for day, lines in self.lines.items():
            rows = (list(map(self.moved, each)) for each in (lines, self.counts[day]))
            bill = Bill(day + self.shift, *rows, **self.moved(self.terms[day]))
            save_pull(store, "anthropic", bill, "", NOW + self.shift)

    def run(self):
        """It has been done, at the `yield`."""

    def rows(self, query):
        views = [
            f"{table} as ({self.own_rows(table)})" for table in TABLES if re.search(rf"\b{table}\b", query)
        ]
        return query_warehouse(self.folder.parent, f"with {', '.join(views)} from ({query})")

    def own_rows(self, table):
        columns, changes = dtypes(TABLES[table]), []
        if "task_id" in columns:
            changes.append(f"substr(task_id, {len(self.prefix) + 1}) as task_id")
            is_own = f"starts_with(main.{table}.task_id, '{self.prefix}')"
        if "day" in columns:
            changes.append(f"day - {self.shift.days} as day")
            is_own = f"main.{table}.day between '{DAY + self.shift}' and '{self.last_day + self.shift}'"
        return f"select * replace ({', '.join(changes)}) from main.{table} where {is_own}"


def shares_runs(tell):
    @wraps(tell)
    def test(story, **_):
        if story.failure:
            raise story.failure

    return test


def tell_together(tests, folder):
    """Take each test as far as its next `yield`, and run, until all have ended. Gives each test's story."""
    (folder / "tieout.toml").write_text(CONFIG)
    project = load_project(folder / "tieout.toml")
    stories = {test: Story(folder, number) for number, test in enumerate(tests)}
    going = {
        story: test.function.__wrapped__(story, **(test.callspec.params if hasattr(test, "callspec") else {}))
        for test, story in stories.items()
    }
    while True:
        for story, steps in list(going.items()):
            story.failure = None
            try:
                next(steps)
                story.save_bills(open_store(project.data_dir))
            except StopIteration:
                del going[story]
            except Exception as error:
                story.failure = error
                del going[story]
        if not going:
            return stories
        refresh(project, {}, NOW, lambda _: None)
