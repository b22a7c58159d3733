"""Caps on attempts and steps. A task that meets a cap ends there, and is lost if it would have been accepted."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from statistics import NormalDist

from tieout.pipelines.reports.queries import Record
from tieout.pipelines.savings.levers import LEAST_SHARE, Amount, Lever, money
from tieout.schemas.wording import dollars, percent, plural

ATTEMPT_CAPS = (1, 2, 3, 4, 5, 7, 10, 20, 50)
STEP_CAPS = (5, 10, 15, 20, 30, 40, 50, 75, 100, 150, 200, 300, 500, 1000)
MOST_LOST = 0.05  # of a role's accepted tasks: giving up on dear tasks always makes the rest look cheap
FALSE_ALARMS = 0.05  # the chance of recommending any cap where none helps
UNITS = {"attempt_cap": "attempt", "step_cap": "step"}


def cap_levers(rows: list[Record]) -> Iterator[Lever]:
    """For each role, the best cap of each kind, or else one that a team might try and why not to."""
    needed = NormalDist().inv_cdf(1 - FALSE_ALARMS / max(len(rows), 1))  # more, the more caps were tried
    for _, group in groupby(rows, itemgetter("role", "lever")):
        if tried := [row for row in group if row["tasks_cut"]]:
            sound = [row for row in tried if not objection(row, needed)]
            mild = (row for row in tried if 4 * row["tasks_cut"] <= row["tasks"])
            shown = max(sound, key=itemgetter("gain")) if sound else next(mild, tried[-1])
            yield cap_lever(shown, objection(shown, needed), tried)


def objection(row: Record, needed: float) -> str:
    if not row["accepted"]:
        return "No task of this role was accepted, so there is nothing to weigh a cap against."
    if row["gain"] <= 0:
        return "It gains nothing."
    if row["standard_errors"] < needed:
        return "It gains nothing that chance could not explain."
    if (lost := max(row["lost_share"], row["lost"] / row["accepted"])) > MOST_LOST:
        return f"It gives up as much as {percent(lost)} of the accepted tasks."
    if row["usd"] < LEAST_SHARE * row["role_usd"]:
        return f"It saves under {LEAST_SHARE:.0%} of the role's cost."
    return ""


def cap_lever(row: Record, objection: str, tried: list[Record]) -> Lever:
    unit, role = UNITS[row["lever"]], row["role"]
    evidence = [
        f"A {row['cap']:,}-{unit} cap cuts {row['tasks_cut']:,} of {plural(row['tasks'], 'task')} short, saves "
        f"{dollars(money(row['usd']))} and loses {plural(row['lost'], 'accepted task')}."
    ]
    if row["accepted"] > row["lost"]:
        before = dollars(money(row["role_usd"] / row["accepted"]))
        evidence.append(
            f"An accepted task would cost {dollars(figures(row)['cost_per_accepted'])}, against {before}."
        )
    if row["open_cut"]:
        evidence.append(f"Only the range counts {plural(row['open_cut'], 'more task')} with no outcome.")
    limit = plural(row["cap"], unit)
    action = (
        f"Stop a task of {role} when an attempt needs more than {limit}, and do not retry it."
        if unit == "step"
        else f"Give a task of {role} at most {limit}."
    )
    return Lever(
        row["lever"],
        Amount.of([row]),
        accepted_lost=row["lost"],
        is_recommended=not objection,
        evidence=" ".join(filter(None, [*evidence, objection])),
        action=f"Leave the {unit}s of {role} as they are." if objection else action,
        details={"role": role, "cap": row["cap"], "caps": list(map(figures, tried))},
    )


def figures(row: Record) -> Record:
    kept = row["accepted"] - row["lost"]
    return {
        "cap": row["cap"],
        "tasks_cut": row["tasks_cut"],
        "saving_usd": money(row["usd"]),
        "accepted_lost": row["lost"],
        "cost_per_accepted": money((row["role_usd"] - row["usd"]) / kept) if kept else None,
    }
