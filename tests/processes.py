"""Real processes for tests, each in a group of its own so that none outlives its test."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

ROOT = Path(__file__).parents[1]
TIEOUT = Path(sys.executable).with_name("tieout")
PATIENCE_SECONDS = 240  # only a failing test waits this long


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {condition}"
        time.sleep(0.2)
    return result


@contextmanager
def started(*command, env, **options):
    with subprocess.Popen(
        list(map(str, command)), env=os.environ | env, start_new_session=True, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            kill(process)


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Ui:
    """Dagster's webserver, through the GraphQL API that its pages use."""

    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"
        wait_for(self.is_up)

    def is_up(self):
        with suppress(requests.ConnectionError):
            return requests.get(f"{self.url}/server_info", timeout=60).ok

    def ask(self, query, **variables):
        reply = requests.post(
            f"{self.url}/graphql", json={"query": query, "variables": variables}, timeout=120
        )
        assert "errors" not in reply.json(), reply.text
        return reply.json()["data"]

    def assets(self):
        return {
            "/".join(node["assetKey"]["path"])
            for node in self.ask("{assetNodes {assetKey {path}}}")["assetNodes"]
        }

    def checks(self):
        """The status of each check on the warehouse, or None where the UI says Not evaluated."""
        [node] = self.ask(
            """{assetNodes(assetKeys: [{path: ["warehouse"]}]) {assetChecksOrError {
                ... on AssetChecks {checks {name executionForLatestMaterialization {status}}}
            }}}"""
        )["assetNodes"]
        return {
            check["name"]: (check["executionForLatestMaterialization"] or {}).get("status")
            for check in node["assetChecksOrError"]["checks"]
        }

    def launch(self, ledgers=(), day=None):
        """The night, as the schedule launches it, or what Materialize does for one day of some ledgers."""
        job = {"repositoryLocationName": "tieout.pipelines.definitions", "repositoryName": "__repository__"}
        params = {"selector": job | {"jobName": "refresh"}}
        if ledgers:
            chosen = [{"path": ledger.split("/")} for ledger in ledgers]
            params = {
                "selector": job | {"jobName": "__ASSET_JOB", "assetSelection": chosen},
                "executionMetadata": {"tags": [{"key": "dagster/partition", "value": str(day)}]},
            }
        query = "mutation($params: ExecutionParams!) {launchRun(executionParams: $params) {__typename}}"
        assert self.ask(query, params=params) == {"launchRun": {"__typename": "LaunchRunSuccess"}}

    def backfill(self, assets, days):
        """What Materialize does when several days are chosen."""
        selection = {
            "assetSelection": [{"path": asset.split("/")} for asset in assets],
            "partitionNames": list(map(str, days)),
        }
        launch = (
            "launchPartitionBackfill(backfillParams: $params) {... on LaunchBackfillSuccess {backfillId}}"
        )
        return self.ask(f"mutation($params: LaunchBackfillParams!) {{{launch}}}", params=selection)[
            "launchPartitionBackfill"
        ]["backfillId"]


def litter(data):
    """What only a run in progress should have in the data directory."""
    return [
        path
        for pattern in ("**/draft*", "**/*.scratch", "**/*.wal", "store/checking", "store/running/*")
        for path in data.glob(pattern)
    ]
