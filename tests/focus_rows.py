"""Small FOCUS exports, written by hand."""

import csv
from datetime import date, timedelta

INPUT = "gpt 4.1 Inp glbl Tokens"  # $2 a million
OUTPUT = "gpt 4.1 Outp glbl Tokens"  # $8 a million


def charge(day, usd, meter=INPUT, tokens=None, *, month=12, days=1, **columns):
    start, period = date(2026, month, day), date(2026, month, 1)
    return {
        "BillingAccountId": "acct",
        "BillingCurrency": "USD",
        "BillingPeriodStart": f"{period}T00:00:00Z",
        "BillingPeriodEnd": f"{(period + timedelta(days=31)).replace(day=1)}T00:00:00Z",
        "ChargePeriodStart": f"{start}T00:00:00Z",
        "ChargePeriodEnd": f"{start + timedelta(days=days)}T00:00:00Z",
        "ChargeCategory": "Usage",
        "ChargeDescription": meter,
        "ServiceName": "Azure AI Services",
        "BilledCost": usd,
        "ConsumedQuantity": tokens,
        "ConsumedUnit": tokens and "Tokens",
        **columns,
    }


def write_export(path, charges):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, dict.fromkeys(name for each in charges for name in each))
        writer.writeheader()
        writer.writerows(charges)
