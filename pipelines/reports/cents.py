"""Rounding the parts of an amount so that they still add up to it."""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, ROUND_HALF_UP, Decimal

CENT = Decimal("0.01")


def to_cents(usd: Decimal) -> Decimal:
    return usd.quantize(CENT, ROUND_HALF_UP) + 0  # never -0.00


def in_cents(parts: Sequence[Decimal], total: Decimal | None = None) -> list[Decimal]:
    """Each part rounded down, with the spare cents going to the largest remainders, and among equals to the first.

    `total` is their sum, rounded either way. By default it is the nearest cent.
    """
    rounded = [part.quantize(CENT, ROUND_FLOOR) for part in parts]
    spare = (to_cents(sum(parts, Decimal(0))) if total is None else total) - sum(rounded)
    ranked = sorted(range(len(parts)), key=lambda each: rounded[each] - parts[each])
    for place, index in enumerate(ranked):
        each, extra = divmod(int(spare / CENT), len(parts))
        rounded[index] += CENT * (each + (place < extra))
    return rounded
