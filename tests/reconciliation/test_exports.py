"""FOCUS exports and OpenRouter downloads, from the file to the task."""

from datetime import date
from decimal import Decimal

import pytest
from focus_rows import OUTPUT, charge, write_export
from scenario import DAY, MILLION, NOW, UNATTRIBUTED, query_warehouse

from tieout.connectors.days import days_from
from tieout.pipelines.refresh import refresh
from tieout.schemas.project import load_project

NOVEMBER = date(2026, 11, 1)
AZURE = '[providers.azure]\ntype = "focus"\nfiles = "azure/*"\n'


@pytest.fixture
def costs(scenario):
    """Each task's billed dollars, after a run from `start`."""

    def costs(*export, providers=AZURE, name="export.csv", start=DAY):
        if export:
            write_export(scenario.folder / "azure" / name, export)
        config = scenario.folder / "tieout.toml"
        config.write_text(f'start = {start}\n{providers}[[logs]]\npaths = "logs/*"')
        project = load_project(config)
        days = dict.fromkeys(project.config.providers, days_from(start, date(2026, 12, 2)))
        assert refresh(project, days, NOW, lambda _: None).failures == {}
        totals = "select task_id, sum(allocated_usd) as usd from allocations group by all having usd <> 0"
        return dict(query_warehouse(scenario.folder, totals))

    return costs


@pytest.fixture
def call(scenario):
    def call(task, millions_in, millions_out=0, **fields):
        counts = {"input_tokens": millions_in * MILLION, "output_tokens": millions_out * MILLION}
        scenario.call(task, **{"provider": "azure", "model": "gpt-4.1", **counts, **fields})

    return call


def estimated(scenario):
    return scenario.rows("select sum(estimated_usd) from task_costs")[0][0]


def test_a_newer_export_restates_the_day(costs, call, scenario):
    call("a", 2)
    assert costs(charge(1, 2, tokens=MILLION)) == {"a": 2}
    newer = charge(1, 4, tokens=2 * MILLION), charge(2, 1, tokens=MILLION)
    assert costs(*newer, name="newer.csv") == {"a": 4, UNATTRIBUTED: 1}
    assert scenario.rows("select day, previous_usd, current_usd from restatements") == [(DAY, 2, 4)]


def test_tasks_bear_prepaid_usage_and_the_rest_is_an_account_charge(costs, call, scenario):
    call("a", 10)
    purchase = charge(1, 500, "Commitment", ChargeCategory="Purchase")
    assert costs(purchase, charge(1, 0, tokens=10 * MILLION, EffectiveCost=16)) == {
        "a": 16,
        UNATTRIBUTED: 484,
    }
    assert scenario.gaps()["account_charge"][0] == 484


def test_a_correction_reaches_the_tasks_that_paid(costs, call):
    call("a", 1)
    call("b", 3)
    assert costs(charge(1, 8, tokens=4 * MILLION), charge(1, -4, ChargeClass="Correction")) == {
        "a": 1,
        "b": 3,
    }


def test_a_month_long_line_goes_to_the_whole_months_calls(costs, call, scenario):
    call("a", 1, day=date(2026, 11, 2))
    call("b", 2, day=date(2026, 11, 29))
    assert costs(charge(1, 6, tokens=4 * MILLION, month=11, days=30), start=NOVEMBER) == {
        "a": 1.5,
        "b": 3,
        UNATTRIBUTED: 1.5,
    }
    call("c", 1, day=date(2026, 11, 15))
    assert costs(start=NOVEMBER) == {"a": 1.5, "b": 3, "c": 1.5}
    assert estimated(scenario) == 0
    assert "unbilled_usage" not in scenario.gaps()


def test_a_month_long_tagged_line_covers_its_tasks_calls(costs, call, scenario):
    call("a", 1, day=date(2026, 11, 20))
    call("b", 1, day=date(2026, 11, 20))
    month = {"month": 11, "days": 30}
    export = (
        charge(1, 2, tokens=MILLION, Tags='{"task_id": "a"}', **month),
        charge(1, 2, tokens=MILLION, **month),
    )
    assert costs(*export, start=NOVEMBER) == {"a": 2, "b": 2}
    assert "unbilled_usage" not in scenario.gaps()


def test_a_tagged_line_needs_no_log_and_is_no_other_tasks(costs, call):
    call("b", 0, 1)
    tagged = charge(1, 16, OUTPUT, 2 * MILLION, Tags='{"task_id": "a"}')
    assert costs(tagged, charge(1, 8, OUTPUT, MILLION)) == {"a": 16, "b": 8}


def test_a_meter_with_no_token_type_is_split_by_list_cost(costs, call):
    call("a", 1)
    call("b", 0, 1)
    assert costs(charge(1, 5, "gpt 4.1 Tokens", 2 * MILLION)) == {"a": 1, "b": 4}


def test_a_meter_with_no_model_or_units_is_covered_up_to_list_price(costs, call):
    call("a", 1, model="claude-opus-5-5")
    call("b", 1, model="claude-sonnet-5-5")
    call("c", 1)
    export = charge(1, 10, "Claude Consumption Units", 1000), charge(1, 2, tokens=MILLION)
    assert costs(*export) == {"a": 4, "b": 2, "c": 2, UNATTRIBUTED: 4}


@pytest.mark.parametrize(("logged_as", "upstream"), [("azure", "a"), ("openrouter", UNATTRIBUTED)])
def test_a_call_on_your_own_key_is_billed_upstream_once_plus_its_fee(
    costs, call, scenario, logged_as, upstream
):
    (scenario.folder / "activity.csv").write_text(
        "generation_id,created_at,cost_total,byok_usage_inference,tokens_prompt,model_permaslug\n"
        f"gen-1,2026-12-01 09:30:00,0.10,2,{MILLION},openai/gpt-4.1\n"
    )
    call("a", 1, provider=logged_as, request_id="gen-1")
    found = costs(
        charge(1, 2, tokens=MILLION), providers=AZURE + '[providers.openrouter]\nfiles = "activity.csv"\n'
    )
    assert sum(found.values()) == Decimal("2.10")
    assert found[upstream] >= 2
    assert estimated(scenario) == 0
