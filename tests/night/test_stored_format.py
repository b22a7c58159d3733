"""Every store that tieout has ever written opens whole, with no logs and no provider."""

import hashlib
import json
import tarfile
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scenario import query_warehouse

from tieout.pipelines.database import view_parquet
from tieout.pipelines.refresh import refresh
from tieout.pipelines.store.manifest import load_manifest
from tieout.pipelines.store.versions import FORMAT_VERSION, open_store
from tieout.schemas.errors import TieoutError
from tieout.schemas.project import load_project
from tieout.schemas.table import Table, optional, required

# The SHA-256 of each released format's fixture. These never change.
RELEASED = {1: "7dcbd1bd41bd4998587117151785d94fc0feaa2e8a8242976a02423fa03eda7f"}


def unpack(version, folder):
    fixture = Path(__file__).with_name(f"stored_format_{version}.tar.xz")
    assert hashlib.sha256(fixture.read_bytes()).hexdigest() == RELEASED[version]
    with tarfile.open(fixture) as archive:
        archive.extractall(folder, filter="data")
    return folder / "data" / "store"


def run(folder):
    refresh(load_project(folder / "tieout.toml"), {}, datetime.now(UTC), print)


@pytest.mark.parametrize("version", RELEASED)
def test_a_stored_format_opens_whole(version, tmp_path):
    store = unpack(version, tmp_path)
    run(tmp_path)
    assert json.loads((store / "format.json").read_text()) == {"version": FORMAT_VERSION}

    truth = json.loads((tmp_path / "truth.json").read_text())
    rows = partial(query_warehouse, tmp_path)
    billed = dict(rows("select provider, sum(billed_usd) from ledger group by all"))
    assert billed == {name: Decimal(usd) for name, usd in truth["billed_usd"].items()}
    costs = dict(rows("select task_id, reconciled_usd::double from task_costs where reconciled_usd <> 0"))
    assert costs == pytest.approx({task: float(usd) for task, usd in truth["task_usd"].items()})
    assert dict(rows("select task_id, outcome from task_costs where outcome <> 'open'")) == truth["outcomes"]
    assert rows("select count(*) from restatements") == [(truth["restatements"],)]
    assert rows("select input_tokens from calls where task_id = 'traced'") == [(7,)]
    assert rows("select file, line from rejected_lines") == [("logs/odd.jsonl", 2)]


def test_an_upgrade_that_is_cut_short_is_finished_by_the_next_run(tmp_path):
    def contents(store):
        return {path.relative_to(store): path.read_bytes() for path in store.rglob("*.*") if path.is_file()}

    whole, cut = unpack(1, tmp_path / "whole"), unpack(1, tmp_path / "cut")
    open_store(whole.parent)
    assert not (whole / "logs" / "ids").exists()

    (cut / "logs" / "draft").mkdir()  # the manifest cannot be written
    with pytest.raises(IsADirectoryError):
        open_store(cut.parent)
    assert (
        json.loads((cut / "format.json").read_text())["version"] == FORMAT_VERSION
    )  # so earlier versions stay out
    (cut / "logs" / "draft").rmdir()
    open_store(cut.parent)
    assert contents(cut) == contents(whole)

    (cut / "format.json").write_text(json.dumps({"version": FORMAT_VERSION, "upgrading_from": 1}))
    open_store(cut.parent)  # as after a kill just before the last write
    assert contents(cut) == contents(whole)


def test_damage_from_before_an_upgrade_is_found(tmp_path):
    [stored] = unpack(1, tmp_path).glob("logs/2026-09-02/work-*")
    stored.write_bytes(b"")
    with pytest.raises(TieoutError, match="lines of 2026-09-02 are damaged or missing"):
        run(tmp_path)


def test_parquet_is_read_against_the_declared_columns(tmp_path):
    class Later(Table):
        number: int = required("In every version.")
        label: str = optional("Added later.")

    written = {
        "old": {"dropped": ["x"], "number": pa.array([1], pa.int32())},
        "new": {"label": ["a"], "number": [2]},
        "bad": {"label": ["b"]},
    }
    for name, columns in written.items():
        pq.write_table(pa.table(columns), tmp_path / name)
    with duckdb.connect() as connection:
        view_parquet(connection, "stored", [tmp_path / "old", tmp_path / "new"], Later)
        assert connection.execute("from stored order by all").fetchall() == [(1, None), (2, "a")]
        with pytest.raises(TieoutError, match="bad lacks the column number"):
            view_parquet(connection, "stored", [tmp_path / "new", tmp_path / "bad"], Later)


def test_an_upgrade_waits_for_a_damaged_manifest_to_be_restored(tmp_path):
    store = unpack(1, tmp_path)
    backup = {path: path.read_bytes() for path in store.glob("logs/manifest.*")}
    for path in backup:
        path.write_bytes(b"")
    with pytest.raises(TieoutError, match="Restore the data directory"):
        run(tmp_path)
    for path, content in backup.items():
        path.write_bytes(content)
    assert load_manifest(open_store(store.parent)).stored
