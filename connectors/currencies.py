"""Bills in another currency, turned into dollars at the rates in the config."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal

from tieout.connectors import amounts
from tieout.connectors.bill import Bill, Connector, NoBill
from tieout.schemas.config.providers import Provider
from tieout.schemas.table import Row

MONEY = ("billed_usd", "list_usd", "rounding_usd")


@dataclass(frozen=True)
class InDollars:
    """Stands in front of every connector. A day with a currency that has no rate fails."""

    connector: Connector
    name: str
    provider: Provider

    def pull(self, days: Sequence[date]) -> Iterator[Bill | NoBill]:
        for result in self.connector.pull(days):
            yield self.converted(result) if isinstance(result, Bill) else result

    def pull_minutes(self, day: date) -> Sequence[Row] | None:
        return self.connector.pull_minutes(day)

    def converted(self, bill: Bill) -> Bill | NoBill:
        currencies = sorted({line.get("original_currency") or "USD" for line in bill.lines} - {"USD"})
        try:
            rates = {currency: self.rate(currency, f"{bill.day:%Y-%m}") for currency in currencies}
            lines = [in_dollars(line, rates) for line in bill.lines]
        except ValueError as error:
            return NoBill(bill.day, f"The bill cannot be put in dollars: {error}.", is_failure=True)
        notes = [f"Converted at {rate} USD per {currency}." for currency, rate in rates.items()]
        return replace(bill, lines=lines, notes=[*bill.notes, *notes])

    def rate(self, currency: str, month: str) -> Decimal:
        given = self.provider.exchange_rates.get(currency)
        if rate := given.get(month) if isinstance(given, dict) else given:
            return rate
        raise ValueError(
            f"the currency is {currency!r}, which has no rate for {month}. Add its worth in dollars to "
            f"`exchange_rates` under [providers.{self.name}], as in exchange_rates = {{ EUR = 1.08 }}"
        )


def in_dollars(line: Row, rates: dict[str, Decimal]) -> Row:
    if not (rate := rates.get(line.get("original_currency") or "USD")):
        return line
    dollars = {name: amounts.usd(line[name] * rate) for name in MONEY if line[name] is not None}
    return {**line, **dollars, "original_amount": line["billed_usd"]}
