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
    ServiceCategory ServiceName BillingAccountName ChargeDescription ChargeFrequency ServiceSubcategory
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


def test_the_export_keeps_the_rules_on_nulls(new_team, tmp_path):
    """The rules are FOCUS 1.2's, from the requirements of each column."""
    team = new_team()
    team.call("T-1", input_tokens=MILLION, output_tokens=MILLION)
    team.bill("10.00", scope_id="wrkspc_1")
    team.count(MILLION, scope_id="wrkspc_1")
    team.count(MILLION, scope_id="wrkspc_1", start="15:00")
    for amount, tag in (("25.00", "T-1"), ("75.00", "T-2")):
        team.bill(amount, component="output", task_tag=tag)
    team.count(4 * MILLION, component="output")
    team.bill("4.35", model=None, component="code_execution")
    team.bill("0.80", model=None, component="account_charge", line_item="Sales tax")
    team.bill(
        "-1.00", model=None, component="account_charge", line_item="Correction: tokens (for 2026-10-30)"
    )
    team.run()
    config = team.folder / "tieout.toml"
    invoices = f'[providers.anthropic.invoice_ids]\n"{DAY:%Y-%m}" = "INV-7"\n"2020-01" = "INV-1"\n'
    config.write_text(f"{config.read_text()}\n{invoices}")
    team.tieout("export", "focus", tmp_path / "costs.parquet")

    rows = duckdb.read_parquet(str(tmp_path / "costs.parquet"))
    rules = [
        *(f"{name} is not null" for name in NEVER_NULL.split()),
        "(ConsumedQuantity is not null) = (ChargeCategory = 'Usage')",
        "(PricingQuantity is not null) = (ChargeCategory = 'Usage')",
        "(ConsumedUnit is null) = (ConsumedQuantity is null)",
        "(PricingUnit is null) = (PricingQuantity is null)",
        "(SubAccountName is null) = (SubAccountId is null)",
        "(ChargeClass is not distinct from 'Correction') = (BilledCost = -1)",
        "InvoiceId is not distinct from 'INV-7'",
    ]
    assert [rule for rule in rules if rows.filter(f"not ({rule})").fetchall()] == []
    units = rows.filter("ChargeCategory = 'Usage'").select(
        "x_Component, x_TaskId, ConsumedQuantity, ConsumedUnit"
    )
    assert set(units.fetchall()) == {
        ("input", None, MILLION, "Tokens"),
        ("input", "T-1", MILLION, "Tokens"),
        ("output", "T-1", MILLION, "Tokens"),
        ("output", "T-2", 3 * MILLION, "Tokens"),
        ("code_execution", None, usd("4.35"), "US Dollars"),
    }


def test_a_period_is_chosen_and_nothing_else_is_overwritten(billed, tmp_path):
    path = tmp_path / "new" / "day.parquet"
    billed.tieout("export", "focus", path, "--from", NEXT_DAY)
    assert duckdb.read_parquet(str(path)).sum("BilledCost").fetchall() == [(usd("-1.2"),)]
    assert list(path.parent.iterdir()) == [path]
    stored = next(billed.folder.glob("data/store/**/*.parquet"))
    for target in (billed.project.warehouse, stored, path / "under-a-file.csv"):
        assert billed.tieout("export", "focus", target).status == 2
