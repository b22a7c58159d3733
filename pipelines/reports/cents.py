"""Rounding the parts of an amount so that they still add up to it."""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, ROUND_HALF_UP, Decimal

from tieout.schemas.wording import places

CENT = Decimal("0.01")


def to_cents(usd: Decimal) -> Decimal:
    return usd.quantize(CENT, ROUND_HALF_UP) + 0  # never -0.00


def in_cents(parts: Sequence[Decimal], total: Decimal | None = None, unit: Decimal = CENT) -> list[Decimal]:
    """Each part rounded down, with the spare cents going to the largest remainders, and among equals to the first.

    `total` is their sum, rounded either way. By default it is the nearest cent.
    """
    rounded = [part.quantize(unit, ROUND_FLOOR) for part in parts]
    spare = (to_cents(sum(parts, Decimal(0))) if total is None else total) - sum(rounded)
    ranked = sorted(range(len(parts)), key=lambda each: rounded[each] - parts[each])
    for place, index in enumerate(ranked):
        each, extra = divmod(int(spare / unit), len(parts))
        rounded[index] += unit * (each + (place < extra))
    return rounded


def as_printed(parts: Sequence[Decimal]) -> list[Decimal]:
    """The parts, rounded so that they add up to their sum as `dollars` writes it."""
    total = sum(parts, Decimal(0))
    unit = Decimal(1).scaleb(-places(total))
    return in_cents(parts, total.quantize(unit), unit)
