"""Real frameworks' agents, with only `instrument()` and `task()`, from a loopback server to a cost per task."""

import json
import os
import re
import subprocess
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from model_server import (
    GEMINI,
    GPT,
    OPUS,
    SECRET,
    chat_api,
    gemini_api,
    messages_api,
    model_server,
    responses_api,
)
from processes import ROOT
from scenario import MILLION, usd

from tieout.connectors.bill import Bill
from tieout.pipelines.store.bills import save_pull
from tieout.pipelines.store.versions import open_store

PYTHON = ROOT / ".venv" / "frameworks" / "bin" / "python"
# Each call's units, and the dollars that the server takes for a million. These are no one's list prices.
GPT_TOKENS = {
    "input": (100, "0.5"),
    "cache_read": (2000, "0.05"),
    "cache_write": (30, "0.6"),
    "output": (40, 4),
}
OPUS_TOKENS = {"input": (100, 3), "cache_read": (2000, "0.15"), "cache_write": (20, 4), "output": (40, 17)}
SEARCHES = {"web_search": (2, 9000)}
CHARGES = {
    messages_api: ("anthropic", OPUS, OPUS_TOKENS | {"cache_write_1h": (10, 7)} | SEARCHES),
    chat_api: ("openai", GPT, GPT_TOKENS),
    responses_api: ("openai", GPT, GPT_TOKENS | SEARCHES),
    gemini_api: ("google", GEMINI, {"input": (100, 1), "cache_read": (2000, "0.1"), "output": (40, 9)}),
}


@pytest.mark.skipif(not PYTHON.exists(), reason="`make test` installs the frameworks")
def test_each_frameworks_task_costs_what_the_server_charged(scenario, tmp_path):
    (tmp_path / "tieout").mkdir()
    (tmp_path / "tieout" / "tagging").symlink_to(ROOT / "tagging")
    # Nothing else is inherited, so no framework finds a key or a setting that would send traces anywhere.
    env = {"PYTHONPATH": tmp_path, "TIEOUT_LOG": scenario.log, "HOME": os.environ["HOME"]}
    env |= {"LANGSMITH_TRACING": "false", "OPENAI_AGENTS_DISABLE_TRACING": "1", "OTEL_SDK_DISABLED": "true"}
    with model_server() as server:
        script = Path(__file__).with_name("agents_of_frameworks.py")
        command = [PYTHON, script, server.url, tmp_path / "abandoned"]
        ran = subprocess.run(command, env=env, capture_output=True, text=True, timeout=200)
    assert ran.returncode == 0, ran.stderr
    assert "tieout:" not in ran.stderr
    assert SECRET not in scenario.log.read_text()

    calls = Counter((re.search("<([a-z ]+)>", request)[1], api) for api, request in server.served)
    assert calls.pop(("abandoned", gemini_api)) == 1
    abandoned = json.loads((tmp_path / "abandoned").read_text())
    assert (abandoned["task_id"], abandoned["model"], abandoned.get("usage")) == ("abandoned", GEMINI, None)
    assert Counter(calls.values()) == {2: 31, 1: 1}  # each agent used its tool

    lines = [json.loads(line) for line in scenario.log.read_text().splitlines()]
    day = datetime.fromisoformat(lines[0]["timestamp"]).date()
    if datetime.now(UTC).date() != day:
        pytest.skip("the calls fall on two days")
    now = datetime.now(UTC) + timedelta(days=10)
    scenario.configure(
        f'[providers.openai]\nbase_url = "{server.url}"\n[providers.google]\ntype = "focus"\nfiles = ["none"]'
    )
    config = scenario.folder / "tieout.toml"
    config.write_text(re.sub("start = .*", f"start = {day}", config.read_text()))
    store = open_store(scenario.folder / "data")
    truth, bills = Counter(), defaultdict(lambda: defaultdict(Counter))
    for (task, api), count in calls.items():
        provider, model, charges = CHARGES[api]
        for component, (units, rate) in charges.items():
            dollars = count * units * usd(rate) / MILLION
            truth[task] += dollars
            bills[provider, model][component].update(quantity=usd(count * units), billed_usd=dollars)
    for (provider, model), totals in bills.items():
        bill = [{"model": model, "component": component, **total} for component, total in totals.items()]
        save_pull(store, provider, Bill(day, bill), "", now)
    scenario.run(now)
    assert dict(scenario.rows("select task_id, reconciled_usd from task_costs")) == truth
    assert scenario.rows("select task_id, doubts from task_costs where certainty <> 'exact'") == []
