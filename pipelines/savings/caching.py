"""The levers that change the price of calls and lose no task: the prompt cache, and batch prices."""

from tieout.connectors.prices import waiting_discount
from tieout.pipelines.reports.queries import Record
from tieout.pipelines.reports.reasons import CAUSES
from tieout.pipelines.savings.levers import LEAST_SHARE, Amount, Lever, money
from tieout.schemas.wording import dollars, percent, plural

NAMED = 3


def cache_fixes(rows: list[Record]) -> list[Record]:
    """Each role and model takes only the fixes that pay for their own writes."""
    return [row for row in rows if row["fix"] in CAUSES and money(row["usd"]) > 0]


def firm_fixes(rows: list[Record]) -> list[Record]:
    """Those that are advised: they pay even if every miss that may be new content was."""
    return [row for row in cache_fixes(rows) if money(row["firm_usd"]) > 0]


def cache_misses(rows: list[Record], total_usd: float) -> Lever | None:
    fixes = cache_fixes(rows)
    unsure = [row for row in rows if row["fix"] == "unsure" and money(row["usd"]) > 0]
    if not fixes and not unsure:
        return None
    firm = firm_fixes(rows)
    firm_usd = sum(row["firm_usd"] for row in firm)
    amount = Amount.of([*fixes, *(row | {"usd": 0, "low_usd": 0} for row in unsure)])
    evidence = [
        f"{plural(total(own, 'calls'), 'call')} paid again for {total(own, 'tokens'):,} tokens because "
        f"{CAUSES[cause]}: {dollars(money(Amount.of(own).usd))}"
        f"{', net of the dearer writes' * (cause != 'changed' and any(row['pays_for_writes'] for row in own))}."
        for cause, own in by_cause(fixes).items()
    ]
    if (doubted := money(amount.usd - firm_usd)) > 0:
        evidence.append(
            f"Of that, {dollars(doubted)} may be new content, such as a compaction, and no advice rests on it."
        )
    if unsure:
        evidence.append(
            f"Only the range counts {dollars(money(Amount.of(unsure).usd))} in "
            f"{plural(total(unsure, 'calls'), 'call')} that may be separate conversations, or too short to cache."
        )
    if unjudged := total([row for row in rows if row["fix"] == "unjudged"], "calls"):
        evidence.append(f"{plural(unjudged, 'call')} had no usable counts or price, and may hide more.")
    actions = [f"{advice(cause, own)} ({some_of(own)})." for cause, own in by_cause(firm).items()]
    if fixes and not firm:
        actions.append(f"See whether these prompts begin as the one before did ({some_of(fixes)}).")
    return Lever(
        "cache_misses",
        amount,
        accepted_lost=0,
        is_recommended=bool(firm) and firm_usd >= LEAST_SHARE * total_usd,
        evidence=" ".join(evidence),
        action=" ".join(actions)
        or "Log each subagent or branch under a role of its own, to tell them apart.",
        details={"causes": [{"cause": row["fix"], **part(row), "tokens": row["tokens"]} for row in fixes]},
    )


def by_cause(rows: list[Record]) -> dict[str, list[Record]]:
    return {cause: own for cause in CAUSES if (own := [row for row in rows if row["fix"] == cause])}


def advice(cause: str, rows: list[Record]) -> str:
    if cause == "off":
        return "Turn on prompt caching, up to the end of the history"
    if cause == "expired":
        is_priced = all(row["has_long_price"] for row in rows)
        return "Use the 1-hour cache" if is_priced else "Use a longer-lived cache, where the provider has one"
    steady = "Only ever add to the end of the prompt: look for a timestamp, reordered tools or edited history"
    if all(row["pays_for_writes"] for row in rows):
        return steady
    return f"{steady}. An automatic cache also misses by itself, so try a cache key or an explicit cache"


def batch(rows: list[Record]) -> Lever | None:
    """Never recommended: only the team knows what can wait."""
    parts = []
    for row in rows:
        if row["fix"] == "batch" and (off := float(waiting_discount(row["provider"], row["model"]))):
            # At the low end no batch call hits the cache, so its reads are bought again as input.
            low = row["low_usd"] * off - row["cache_gain_usd"] * (1 - off)
            high = row["high_usd"] and row["high_usd"] * off
            parts.append(
                row | {"usd": row["usd"] * off, "low_usd": low, "high_usd": high, "paid": row["usd"]}
            )
    amount = Amount.of(parts)
    if money(amount.usd) <= 0:
        return None
    paid = sum(row["paid"] for row in parts)
    return Lever(
        "batch",
        amount,
        accepted_lost=0,
        is_recommended=False,
        evidence=f"{plural(total(parts, 'calls'), 'call')} cost {dollars(money(paid))} on models whose batch or flex "
        f"price is {percent(amount.usd / paid)} less. The low end is if they then never hit the cache.",
        action=f"Your call: send work that can wait, up to a day a step, as batch or flex ({some_of(parts)}).",
        details={"parts": list(map(part, parts))},
    )


def part(row: Record) -> Record:
    return {name: row[name] for name in ("role", "provider", "model", "calls")} | Amount.of([row]).record()


def total(rows: list[Record], name: str) -> int:
    return sum(row[name] for row in rows)


def some_of(rows: list[Record]) -> str:
    named = [f"{row['role']} on {row['model']}, {dollars(money(row['usd']))}" for row in rows[:NAMED]]
    return "; ".join(named + [f"{len(rows) - NAMED:,} more"] * (len(rows) > NAMED))
