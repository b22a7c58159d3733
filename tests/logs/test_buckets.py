"""Logs and bills that are in a bucket."""

import gzip
import os
import subprocess
import sys

from dagster import AssetKey
from local_cluster import free_port
from logs.places import as_lines, call, everything_in, tieout
from logs.servers import (
    configure,
    read,
    stored,
)
from s3fs import S3FileSystem
from scenario import DAY, NOW, query_warehouse

from tieout.connectors.copies import passing_folder
from tieout.connectors.registry import connect
from tieout.pipelines.orchestration.home import open_instance
from tieout.pipelines.refresh import due_days, pull
from tieout.pipelines.store.versions import open_store
from tieout.schemas.errors import TieoutError
from tieout.schemas.project import load_project


def test_only_objects_that_match_and_have_changed_are_downloaded(tmp_path, bucket, monkeypatch):
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "2")  # so that the listing has pages
    for key in (
        "logs/a/1.jsonl",
        "logs/b/deep/2 [x]?.jsonl",
        "logs/a/.3.jsonl",
        "logs/4.txt",
        "logs2/5.jsonl",
    ):
        bucket.put(key, as_lines([call(key, 1)]))
    bucket.put("logs/c/6.jsonl.gz", gzip.compress(as_lines([call("packed", 1)])))
    configure(tmp_path, f'paths = ["{bucket.url}/logs/**/*.jsonl*"]\nfields = {{ task_id = "$folder" }}')
    read(tmp_path)
    assert (stored(tmp_path), bucket.downloads()) == ([("a", 1), ("b", 1), ("c", 1)], 3)
    assert (read(tmp_path).has_changed, bucket.downloads()) == (False, 0)

    bucket.put("logs/a/1.jsonl", as_lines([call("logs/a/1.jsonl", 2, f"{DAY} 10:30:00")]))  # of the same size
    bucket.delete("logs/c/6.jsonl.gz")
    read(tmp_path)
    assert (stored(tmp_path), bucket.downloads()) == ([("a", 1), ("a", 2), ("b", 1), ("c", 1)], 1)
    assert "2 files" in tieout("doctor", "--config", tmp_path / "tieout.toml")[1]


def test_copies_that_a_killed_run_left_are_cleared_and_those_in_use_are_not(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    killed = "import os; from tieout.connectors.copies import *\nwith passing_folder(): os._exit(0)"
    with passing_folder() as in_use:
        subprocess.run([sys.executable, "-c", killed], env=os.environ | {"TMPDIR": str(tmp_path)}, check=True)
        assert len(list(tmp_path.iterdir())) == 2
        with passing_folder() as another:
            assert set(tmp_path.iterdir()) == {in_use, another}


def test_a_refused_object_holds_up_no_other_and_is_tried_again(tmp_path, bucket, monkeypatch):
    for task in "AB":
        bucket.put(f"{task}.jsonl", as_lines([call(task, 1)]))
    configure(tmp_path, f'paths = ["{bucket.url}/**.jsonl"]')
    get_file = S3FileSystem._get_file

    async def refuse_one(system, key, target):
        if key.endswith("A.jsonl"):
            raise PermissionError("Access Denied")
        await get_file(system, key, target)

    with monkeypatch.context() as patch:
        patch.setattr(S3FileSystem, "_get_file", refuse_one)
        assert list(read(tmp_path).failures.values()) == [
            f"Cannot read {bucket.url}/A.jsonl: access is denied."
        ]
    assert stored(tmp_path) == [("B", 1)]
    assert (read(tmp_path).failures, stored(tmp_path)) == ({}, [("A", 1), ("B", 1)])


def test_a_missing_bucket_or_extra_is_a_failure_and_an_empty_folder_is_not(tmp_path, bucket, monkeypatch):
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    configure(
        tmp_path, 'paths = ["s3://absent/*"]', 'paths = ["gs://logs/*"]', f'paths = ["{bucket.url}/new/*"]'
    )
    result = read(tmp_path)
    assert list(result.failures.values()) == [
        "Cannot read s3://absent/*: there is no such bucket.",
        "Cannot read gs://logs/*: it needs gcsfs. Install tieout with its extra: tieout[gcs].",
    ]
    assert [warning.split(".")[0] for warning in result.warnings] == [
        f"No log file matches {bucket.url}/new/*"
    ]


def test_bill_files_are_downloaded_once_and_outlast_an_outage(tmp_path, bucket, monkeypatch):
    def export(amount):
        return (
            "BilledCost,BillingCurrency,ChargePeriodStart,ChargePeriodEnd,ChargeCategory,ServiceName\n"
            f"{amount},USD,{DAY}T00:00:00Z,2026-12-02T00:00:00Z,Usage,Models\n"
        )

    def pulled():
        assert DAY in due_days(project, NOW)["cloud"]
        records = pull(project, store, "cloud", [DAY], NOW, lambda name: connect(name, project, NOW))
        return records["cloud", DAY].billed_usd, records["cloud", DAY].problem, bucket.downloads()

    provider = f'[providers.cloud]\ntype = "focus"\nservices = ["*"]\nfiles = ["{bucket.url}/bills/*.csv"]'
    configure(tmp_path, extra=provider)
    project, store = load_project(tmp_path / "tieout.toml"), open_store(tmp_path / "data")
    for amount in (3, 4):
        bucket.put("bills/december.csv", export(amount))
        assert pulled() == (amount, None, 1)
        assert DAY not in due_days(project, NOW)["cloud"]
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "s3fs", None)
        billed, problem, _ = pulled()
        assert billed == 4 and "tieout[s3]" in problem
    assert pulled() == (4, None, 0)
    assert len(list(tmp_path.glob("data/downloads/cloud/*"))) == 1


def test_an_unreachable_bucket_fails_the_run_and_holds_up_nothing(tmp_path, bucket, monkeypatch):
    bucket.put("a.jsonl", as_lines([call("remote", 1)]))
    configure(
        tmp_path, f'paths = ["{bucket.url}/*"]', 'paths = ["*.jsonl"]', extra='[alerts]\nwebhook_env = "HOOK"'
    )
    read(tmp_path)
    (tmp_path / "local.jsonl").write_bytes(as_lines([call("local", 2)]))
    (tmp_path / "data" / "dagster").mkdir()
    (tmp_path / "data" / "dagster" / "dagster.yaml").write_text(
        "telemetry: {enabled: false}\npython_logs: {managed_python_loggers: [root], python_log_level: DEBUG}"
    )
    port, posts = free_port(), []
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("HOOK", f"http://127.0.0.1:{port}/hook")
    monkeypatch.setattr(
        "tieout.pipelines.orchestration.alerts.post", lambda _, lines: posts.append(lines[1:])
    )
    cause = f"Cannot read {bucket.url}/*: the server cannot be reached."

    error, output = tieout("run", "--config", tmp_path / "tieout.toml")
    assert isinstance(error, TieoutError) and cause in str(error) and "No log file" not in output
    assert posts == [[f"A log source failed. {cause}"]]
    assert query_warehouse(tmp_path, "select task_id from task_costs order by 1") == [("local",), ("remote",)]
    assert f"127.0.0.1:{port}".encode() not in everything_in(tmp_path)
    with open_instance(load_project(tmp_path / "tieout.toml")) as instance:
        assert instance.get_latest_materialization_event(AssetKey("warehouse"))
        assert not instance.get_latest_materialization_event(AssetKey("logs"))
    error, output = tieout("doctor", "--config", tmp_path / "tieout.toml")
    assert error.code == 1 and f"failed: {cause}" in output
