import csv
import json

import duckdb
import pytest
from scenario import DAY, MILLION, NEXT_DAY, NOW, query_warehouse, usd

from tieout.pipelines.refresh import refresh
from tieout.schemas.project import load_project

FORMULA = '=HYPERLINK("x"),\n1'
NEVER_NULL = """
    BilledCost BillingAccountId BillingCurrency BillingPeriodEnd BillingPeriodStart ChargeCategory ChargePeriodEnd
    ChargePeriodStart ContractedCost EffectiveCost InvoiceIssuerName ListCost ProviderName PublisherName
    ServiceCategory ServiceName
"""


@pytest.fixture(scope="module")
def billed(new_team):
    """Two tasks and some unlogged use share a discounted line. The next day has tax and a credit."""
    team = new_team()
    team.call("T-1", role="coder", input_tokens=MILLION)
    team.call(FORMULA, role="+role", input_tokens=MILLION)
    team.bill("10.00", quantity=3 * MILLION, list_usd=12)
    team.bill("0.80", day=NEXT_DAY, model=None, component="account_charge", line_item="Sales tax")
    team.bill("-2.00", day=NEXT_DAY, model=None, component="account_charge", line_item="Promotion")
    team.run()
    return team


def test_every_billed_dollar_is_exported_with_its_task(billed, tmp_path):
    result = billed.tieout("export", "focus", tmp_path / "costs.csv")
    assert "$8.80" in result.out
    with (tmp_path / "costs.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert all(row[name] for row in rows for name in NEVER_NULL.split())
    assert [row["ChargeCategory"] for row in rows[:3]] == ["Usage"] * 3
    assert {row["ChargeCategory"]: usd(row["BilledCost"]) for row in rows[3:]} == {
        "Tax": usd("0.8"),
        "Credit": -2,
    }
    sums = [sum(usd(row[name]) for row in rows[:3]) for name in ("BilledCost", "ListCost", "PricingQuantity")]
    assert sums == [10, 12, 3 * MILLION]
    odd, plain, unattributed = rows[:3]
    assert (plain["ChargePeriodStart"], plain["ChargePeriodEnd"]) == (
        f"{DAY}T00:00:00Z",
        f"{NEXT_DAY}T00:00:00Z",
    )
    assert json.loads(plain["Tags"]) == {"task_id": "T-1", "role": "coder", "outcome": "open"}
    assert (odd["x_TaskId"], odd["x_Role"], json.loads(odd["Tags"])["task_id"]) == (
        f"'{FORMULA}",
        "'+role",
        FORMULA,
    )
    assert (unattributed["Tags"], unattributed["x_UnattributedCause"]) == ("", "unlogged_usage")


@pytest.mark.parametrize("name", ["costs.csv.gz", "costs.parquet"])
def test_an_export_reads_back_as_the_same_bill(billed, tmp_path, name):
    billed.tieout("export", "focus", tmp_path / name)
    config = tmp_path / "tieout.toml"
    config.write_text(f'start = {DAY}\n[providers.copy]\ntype = "focus"\nfiles = ["{name}"]')
    assert not refresh(load_project(config), {"copy": [DAY, NEXT_DAY]}, NOW, lambda _: None).failures
    for query in (
        "select day, billed_usd from daily_reconciliation order by day",
        "select task_id, reconciled_usd from task_costs where task_id = 'T-1'",
    ):
        assert query_warehouse(tmp_path, query) == billed.rows(query)


def test_a_period_is_chosen_and_nothing_else_is_overwritten(billed, tmp_path):
    path = tmp_path / "new" / "day.parquet"
    billed.tieout("export", "focus", path, "--from", NEXT_DAY)
    assert duckdb.read_parquet(str(path)).sum("BilledCost").fetchall() == [(usd("-1.2"),)]
    assert list(path.parent.iterdir()) == [path]
    stored = next(billed.folder.glob("data/store/**/*.parquet"))
    for target in (billed.project.warehouse, stored, path / "under-a-file.csv"):
        assert billed.tieout("export", "focus", target).status == 2
