"""Every store that tieout has ever written opens whole, with no logs and no provider."""

import json
import tarfile
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from pathlib import Path

import pytest
from scenario import query_warehouse

from tieout.pipelines.refresh import refresh
from tieout.pipelines.store.layout import FORMAT_VERSION
from tieout.schemas.project import load_project


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_format_opens_whole(version, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"stored_format_{version}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    truth = json.loads((tmp_path / "truth.json").read_text())
    refresh(load_project(tmp_path / "tieout.toml"), {}, datetime.now(UTC), print)

    rows = partial(query_warehouse, tmp_path)
    billed = dict(rows("select provider, sum(billed_usd) from ledger group by all"))
    assert billed == {name: Decimal(usd) for name, usd in truth["billed_usd"].items()}
    costs = dict(rows("select task_id, reconciled_usd::double from task_costs where reconciled_usd <> 0"))
    assert costs == pytest.approx({task: float(usd) for task, usd in truth["task_usd"].items()})
    assert dict(rows("select task_id, outcome from task_costs where outcome <> 'open'")) == truth["outcomes"]
    assert rows("select count(*) from restatements") == [(truth["restatements"],)]
    assert rows("select input_tokens from calls where task_id = 'traced'") == [(7,)]
    assert rows("select file, line from rejected_lines") == [("logs/odd.jsonl", 2)]
