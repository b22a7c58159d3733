"""Numbers as providers write them, made exact. Anything doubtful raises ValueError."""

import re
from collections.abc import Collection
from decimal import Decimal

NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,4})?", re.ASCII)
MAX_LENGTH = 100
MAX_USD = Decimal(10) ** 10
MAX_UNITS = Decimal(10) ** 15
LAST_PLACES = {power: Decimal(1).scaleb(-12 - power) for power in (-2, 0, 3)}


def number(value: object) -> Decimal:
    """A JSON number or a numeric string. A float has already lost digits, so it is refused."""
    text = str(value).strip()
    if isinstance(value, float) or len(text) > MAX_LENGTH or not NUMBER.fullmatch(text):
        raise ValueError("a number is empty" if value is None else f"{text[:40]!r} is not a number")
    return Decimal(text)


def numbers(texts: Collection[str]) -> list[Decimal] | None:
    """Many at once, unless one of them is not a `number` as it stands."""
    are_numbers = max(map(len, texts), default=0) <= MAX_LENGTH and all(map(NUMBER.fullmatch, texts))
    return list(map(Decimal, texts)) if are_numbers else None


def usd(value: object, *, in_cents: bool = False) -> Decimal:
    """Dollars to 12 places. This is the only time that a bill is rounded."""
    return to_twelve_places(number(value), -2 if in_cents else 0, MAX_USD)


def quantity(value: object, *, in_thousands: bool = False) -> Decimal:
    return to_twelve_places(number(value), 3 if in_thousands else 0, MAX_UNITS)


def count(value: object) -> int:
    units = number(value)
    if not 0 <= units < MAX_UNITS or units != units.to_integral_value():
        raise ValueError(f"{units} is not a plausible count")
    return int(units)


def to_twelve_places(value: Decimal, power_of_ten: int = 0, limit: Decimal = MAX_USD) -> Decimal:
    if value.copy_abs() >= (limit.scaleb(-power_of_ten) if power_of_ten else limit):
        raise ValueError(f"{value} is too large to be true")
    # Rounding comes first because scaling a long number would round it too.
    rounded = value.quantize(LAST_PLACES[power_of_ten])
    return (rounded.scaleb(power_of_ten) if power_of_ten else rounded) + 0  # adding zero turns -0 into 0
