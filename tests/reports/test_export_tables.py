"""`tieout export tables`."""

import shutil
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest
from scenario import MILLION, warehouse_in


@pytest.fixture(scope="module")
def billed(new_team):
    team = new_team()
    team.call("T", input_tokens=MILLION, labels={"team": "search"})
    team.bill("4.000000000001", quantity=MILLION)
    team.run()
    return team


def inodes(folder):
    return {path.name: path.stat().st_ino for path in folder.glob("*.parquet")}


def test_every_table_and_view_is_exported_with_its_rows_and_exact_dollars(billed, tmp_path):
    folder = tmp_path / "it's" / "new"
    assert billed.tieout("export", "tables", folder).status == 0
    with warehouse_in(billed.folder) as warehouse:
        names = [name for (name,) in warehouse.execute("show tables").fetchall()]
        assert inodes(folder).keys() == {f"{name}.parquet" for name in names}
        for name in names:
            own, exported = (
                warehouse.sql(f"from {name}"),
                duckdb.read_parquet(str(folder / f"{name}.parquet")),
            )
            assert exported.columns == own.columns
            assert sorted(map(repr, exported.fetchall())) == sorted(map(repr, own.fetchall())), name
    assert pq.read_table(folder / "task_costs.parquet")["total_usd"].to_pylist() == [
        Decimal("4.000000000001")
    ]


def test_an_export_replaces_only_its_own_files(billed, tmp_path):
    billed.tieout("export", "tables", tmp_path)
    shutil.copy(tmp_path / "spend.parquet", tmp_path / "november.parquet")
    (tmp_path / "notes.parquet").write_text("mine")
    retired = tmp_path / "retired.parquet"
    duckdb.sql(f"copy (select 1) to '{retired}' (kv_metadata {{tieout_table: 'retired'}})")
    before = inodes(tmp_path)
    assert billed.tieout("export", "tables", tmp_path).status == 0
    after = inodes(tmp_path)
    assert {name for name, _ in before.items() & after.items()} == {"november.parquet", "notes.parquet"}
    assert before.keys() - after.keys() == {"retired.parquet"}

    duckdb.sql("select 'mine'").write_parquet(str(tmp_path / "calls.parquet"))
    before = inodes(tmp_path)
    result = billed.tieout("export", "tables", tmp_path)
    assert result.status == 2 and "is not from an export" in " ".join(result.err.split())
    assert inodes(tmp_path) == before
    for place in (tmp_path / "notes.parquet", billed.folder / "data" / "store"):
        assert billed.tieout("export", "tables", place).status != 0


@pytest.mark.parametrize("step", ["open", "unlink", "replace"])
def test_an_export_that_is_cut_short_is_never_a_mix(billed, tmp_path, monkeypatch, step):
    billed.tieout("export", "tables", tmp_path)
    before, usual, done = inodes(tmp_path), getattr(Path, step), []

    def failing(path, *arguments, **options):
        done.extend([path] if path.suffix == ".parquet" else [])
        if len(done) == 3:
            raise OSError("The disk is gone.")
        return usual(path, *arguments, **options)

    monkeypatch.setattr(Path, step, failing)
    assert billed.tieout("export", "tables", tmp_path).status == 1
    after = inodes(tmp_path)
    assert {inode == before[name] for name, inode in after.items()} == {step != "replace"}
    assert after == before if step == "open" else "publication.parquet" not in after
