"""What a report does not know: the state of each provider's days, and the caveats on its figures."""

from collections.abc import Iterator

from duckdb import DuckDBPyConnection

from tieout.pipelines.reports.queries import Record, grouped, records
from tieout.pipelines.reports.selection import Selection
from tieout.schemas.wording import dollars, percent, plural

NAMED = 3  # models, or runs of days
# What to say of a provider's days in each state but `final`, the gravest first.
BILL_STATES = {
    "failed": "The pull from {provider} failed for {days}, so that bill is left out. {problem}",
    "stale": "The latest pull from {provider} failed for {days}, so an earlier bill is shown. {problem}",
    "early": "No bill from {provider} was read for {days}, before `start`.",
    "unread": "No bill from {provider} was read for {days}. {problem}",
    "provisional": "{provider} may still revise {days}.",
}
UNBILLED = ("failed", "early", "unread")


def take_account(warehouse: DuckDBPyConnection, selection: Selection, report: Record) -> Record:
    """The state of each provider's days, and every caveat on the report's figures."""
    runs = records(warehouse, "known/bills", selection)
    [facts] = records(warehouse, "known/facts", selection)
    caveats = bill_caveats(runs) | dict(other_caveats(report | facts, selection))
    return {"bill_states": runs, "credits_usd": facts["credits_usd"], "caveats": caveats}


def count_days(runs: list[Record]) -> int:
    return sum((run["last_day"] - run["first_day"]).days + 1 for run in runs)


def describe_runs(runs: list[Record]) -> str:
    spans = [" to ".join(sorted({str(run["first_day"]), str(run["last_day"])})) for run in runs]
    when = f"between {runs[0]['first_day']} and {runs[-1]['last_day']}" if spans[NAMED:] else ", ".join(spans)
    return f"{plural(count_days(runs), 'day')} ({when})"


def last_problem(runs: list[Record]) -> str:
    """A problem is told of one day, so among several it says which."""
    return f"On {runs[-1]['last_day']}: " * (count_days(runs) > 1) + str(runs[-1]["problem"])


def bill_caveats(runs: list[Record]) -> dict[str, str]:
    states = grouped(runs, "state")
    return {
        state: " ".join(
            text.format(provider=name, days=describe_runs(own), problem=last_problem(own))
            for name, own in grouped(states[state], "provider").items()
        )
        for state, text in BILL_STATES.items()
        if state in states
    }


def other_caveats(facts: Record, selection: Selection) -> Iterator[tuple[str, str]]:
    def tasks(name: str) -> str:
        return f"{facts[name]:,} of {plural(facts['n'], 'task')}"

    if facts["credits_usd"]:
        yield "credits", f"The bill is net of {dollars(facts['credits_usd'])} in credits and refunds."
    if facts["incomplete"]:
        text = f"{tasks('incomplete')} had a call of unknown cost, which their costs leave out."
        if "unpriced_model" in facts["doubts"] and (models := facts["unpriced_models"]):
            text += (
                f" There is no price for {', '.join(models[:NAMED])}{' and others' * bool(models[NAMED:])}."
            )
        if "unknown_usage" in facts["doubts"]:
            text += " Steps with no token counts have no cost until a bill is matched to them."
        yield "unknown_cost", text
    if facts["estimated"]:
        waits = not {"missing_bill", "past_watermark"}.isdisjoint(facts["doubts"])
        text = f"{tasks('estimated')} had calls that are matched to no bill{' yet' * waits}"
        text += f", so {dollars(facts['estimated_usd'])} is an estimate."
        if "collapsed_grouping" in facts["doubts"]:
            text += " Where a bill is one total, the same calls are also in its unattributed dollars."
        yield "estimated", text
    if "fitted_by_time" in facts["doubts"]:
        yield (
            "fitted",
            "Steps with no token counts were fitted to the bill by time, so their costs are ranges.",
        )
    if facts["n"] and facts["open"] == facts["n"]:
        yield "no_outcomes", "No outcome is logged, so it is not known which tasks were accepted."
    elif facts["open"]:
        yield (
            "open",
            f"{tasks('open')} had no outcome yet. Such tasks count in the cost, and not as accepted.",
        )
    if facts["undated"]:
        fate = "left out of this period" if selection.first or selection.last else "counted, but on no day"
        yield "undated", f"{plural(facts['undated'], 'task')} had no timestamp: {fate}."


def describe_finality(runs: list[Record]) -> str:
    """The worst that is true of some bills, in a few words."""
    if unbilled := [run for run in runs if run["state"] in UNBILLED]:
        unit = "day" if len({run["provider"] for run in runs}) == 1 else "provider-day"
        return f"{plural(count_days(unbilled), unit)} with no bill read"
    states = {run["state"] for run in runs}
    if "stale" in states:
        return "a pull failed"
    return "some days provisional" if "provisional" in states else "all days final" if states else ""


def unattributed_share(bill: Record) -> str:
    """Empty where credits leave the amount no part of a whole."""
    share = bill["unattributed_share"]
    return percent(share) if share and 0 < share <= 1 and bill["billed_usd"] > 0 else ""
