"""A cloud bills for much besides models. `services` in the config chooses the part to read."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from fnmatch import fnmatchcase

SERVICES_NAMED = 3


def is_chosen(service: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(service.lower(), pattern.lower()) for pattern in patterns)


def left_out_notes(charges: Iterable[tuple[str, str, Decimal]]) -> list[str]:
    """What was not read, from the currency, service and amount of each of a day's other charges."""
    amounts: dict[tuple[str, str], Decimal] = defaultdict(Decimal)
    for currency, service, amount in charges:
        amounts[currency, service] += amount
    notes = []
    for currency in sorted({currency for (currency, _), amount in amounts.items() if amount}):
        own = {service: amount for (unit, service), amount in amounts.items() if unit == currency and amount}
        largest = sorted(own, key=lambda service: (-abs(own[service]), service))
        names = ", ".join(service or "no service" for service in largest[:SERVICES_NAMED])
        more = f" and {len(own) - SERVICES_NAMED} more" if len(own) > SERVICES_NAMED else ""
        notes.append(
            f"Left out {sum(own.values()):,.2f} {currency} of other spend ({names}{more}). "
            "Set `services` to choose what is read."
        )
    return notes
