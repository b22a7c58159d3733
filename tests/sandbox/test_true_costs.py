"""The real pipeline against a fleet whose true costs are known."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from fleet_project import FleetProject

from tieout.sandbox.fleet import FLEET_KEY, OTHER_KEY, simulate_fleet
from tieout.sandbox.server import Sandbox

NOW = datetime(2026, 12, 28, 3, tzinfo=UTC)
DISCOUNT = Decimal("0.15")


@pytest.mark.parametrize(("api", "unlogged_key"), [("analytics", OTHER_KEY), ("legacy", FLEET_KEY)])
def test_35_days_with_a_hidden_discount_and_unlogged_traffic(tmp_path, api, unlogged_key):
    fleet = simulate_fleet(1, date(2026, 11, 22), 35, 20, unlogged_share=0.2, unlogged_key=unlogged_key)
    with Sandbox(fleet, DISCOUNT, NOW) as sandbox:
        project = FleetProject(tmp_path, sandbox, api=api)
        assert project.run().failures == {}

    bills = project.rows("select provider, day, billed_usd from daily_reconciliation where billed_usd > 0")
    assert len(bills) == 2 * 35
    assert all(billed == sandbox.billed_usd(provider, day) for provider, day, billed in bills)
    assert project.misplaced_share() < Decimal("0.0001")
    assert project.unattributed_usd() == pytest.approx(fleet.unlogged_usd(DISCOUNT), abs=Decimal("0.0001"))
