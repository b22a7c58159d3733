import io
import json
import os
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from decimal import Decimal
from unittest.mock import patch

import pytest
from scenario import Scenario

from tieout.cli.main import main
from tieout.schemas.project import load_project

# A dollar per million tokens of any type, so that a task's cost can be written down.
FLAT_PRICES = '[[prices]]\nmodel = "flat"\ninput = 1\noutput = 1\ncache_read = 1\ncache_write = 1\n'


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_float=Decimal)


class Team(Scenario):
    """A scenario with whole tasks, and the command."""

    def configure(self, extra="", **sections):
        super().configure(f"{extra}\n{FLAT_PRICES}", **sections)

    def task(self, name, cost, outcome="accepted", **fields):
        self.call(name, model="flat", input_tokens=0, output_tokens=int(Decimal(str(cost)) * 10**6), **fields)
        if outcome:
            self.write(
                {"task_id": name, "event": "outcome", "result": outcome, "release": fields.get("release")}
            )

    @property
    def project(self):
        return load_project(self.folder / "tieout.toml")

    def tieout(self, *arguments):
        with (
            patch.object(sys, "argv", ["tieout", *map(str, arguments)]),
            patch.dict(os.environ, TIEOUT_CONFIG=str(self.folder / "tieout.toml")),
            redirect_stdout(io.StringIO()) as out,
            redirect_stderr(io.StringIO()) as err,
            pytest.raises(SystemExit) as stopped,
        ):
            main()
        return Result(stopped.value.code, out.getvalue(), err.getvalue())


@pytest.fixture(scope="session")
def new_team(tmp_path_factory):
    return lambda: Team(tmp_path_factory.mktemp("team"))


@pytest.fixture
def team(new_team):
    return new_team()
