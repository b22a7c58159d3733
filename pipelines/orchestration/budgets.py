"""Each gate of the config's budgets, as a check on the warehouse."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import dagster as dg
import duckdb

from tieout.pipelines.orchestration.alerts import Warn
from tieout.pipelines.orchestration.names import Names
from tieout.pipelines.reports.gates import Gate, Judge
from tieout.pipelines.store.layout import digest
from tieout.schemas.config.budgets import Budget
from tieout.schemas.project import Project

TOO_LARGE = "Its period has too many tasks for a run's memory. Use `tieout check`, or give it fewer `days`."


def check_name(gate_name: str) -> str:
    """Dagster allows few characters in a name. The digest tells apart roles that differ only in the others."""
    name = re.sub(r"\W+", "_", gate_name, flags=re.ASCII)
    is_plain = re.fullmatch(r"(\w+: )?[\w ]+", gate_name, re.ASCII)
    return name if is_plain else f"{name}_{digest(gate_name)[:6]}"


def budget_specs(project: Project, names: Names) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(
            check_name(budget.gate_name(setting)),
            asset=names.warehouse,
            description=f"Budget: {setting} = {limit}",
        )
        for budget in project.config.budgets
        for setting, limit in budget.limits.items()
    ]


def judge_budgets(judge: Judge, budgets: Sequence[Budget], warn: Warn) -> Iterator[Gate]:
    """The warehouse is published by now, so a gate that needs too much memory is `unknown`, and fails no run."""
    for budget in budgets:
        for setting in budget.limits:
            try:
                gate = judge.gate(budget, setting)
            except duckdb.OutOfMemoryException:
                gate = replace(judge.unjudged(budget, setting), reason=TOO_LARGE)
                warn(f"Budget not judged, {gate.name}. {TOO_LARGE}")
            if gate.headline:
                warn(f"{gate.headline} {gate.describe()}")
            yield gate


def check_budgets(gates: Sequence[Gate], names: Names) -> Iterator[dg.AssetCheckEvaluation]:
    """A tripped gate is an error, and any other failure a warning. Log text goes where it is not Markdown."""
    for gate in gates:
        known = {"limit": gate.limit, "value": gate.value, "low": gate.low, "high": gate.high}
        figures = {name: float(figure) for name, figure in known.items() if figure is not None}
        yield dg.AssetCheckEvaluation(
            asset_key=names.warehouse,
            check_name=check_name(gate.name),
            passed=gate.status == "passed",
            severity=dg.AssetCheckSeverity.WARN
            if gate.status in ("unknown", "at_risk")
            else dg.AssetCheckSeverity.ERROR,
            metadata={"period": gate.period, "reason": gate.describe(), **figures},
        )
