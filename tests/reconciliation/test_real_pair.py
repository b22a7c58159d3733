"""One account's console download against its own call log, with nothing but a config."""

from datetime import date

import pytest
from scenario import NOW, query_warehouse, usd

from tieout.pipelines.refresh import due_days, refresh
from tieout.schemas.project import load_project


def test_a_real_log_against_its_real_bill(samples, tmp_path):
    (tmp_path / "tieout.toml").write_text(f"""
        start = 2026-06-18
        [providers.anthropic]
        files = ["{samples}/bills/anthropic-cost-2026-06.csv"]
        [[logs]]
        paths = ["{samples}/bills/anthropic-calls-2026-06.jsonl"]
        fields = {{ model = "model_id", usage = "usage_raw" }}
    """)
    project = load_project(tmp_path / "tieout.toml")
    assert refresh(project, due_days(project, NOW), NOW, lambda _: None).failures == {}
    assert due_days(project, NOW) == {"anthropic": []}

    assert query_warehouse(tmp_path, "select sum(billed_usd) from ledger") == [(usd("190.34"),)]
    days = query_warehouse(
        tmp_path, "select day, (billed_usd, attributed_usd::double) from daily_reconciliation"
    )
    assert dict(days)[date(2026, 6, 21)] == (usd("4.63"), pytest.approx(4.62, abs=0.01))
    assert dict(days)[date(2026, 6, 28)] == (usd("10.01"), pytest.approx(3.08, abs=0.01))
    assert query_warehouse(
        tmp_path, "select cause, model, unattributed_usd::double from coverage_gaps where day = '2026-06-28'"
    ) == [("unlogged_usage", "claude-opus-4-8", pytest.approx(6.93, abs=0.01))]
