"""AWS Cost Explorer's GetCostAndUsage through boto3, with the same retries and faults as any other API."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any

import boto3
from botocore import exceptions
from botocore.config import Config

from tieout.connectors import amounts
from tieout.connectors.bill import Reply
from tieout.connectors.days import DAY
from tieout.connectors.faults import BadReply, Fault, Refused, Rejected, Unavailable, reading
from tieout.connectors.http import TRY_LATER, WAIT_LONGER, Json
from tieout.connectors.providers.paging import listed
from tieout.connectors.redaction import quote, redact, to_json
from tieout.connectors.retries import retrying
from tieout.schemas.config.providers import Provider

NAME = "Cost Explorer"
MAX_PAGES = 200  # each costs a cent
THROTTLED = ("LimitExceededException", "ThrottlingException", "TooManyRequestsException")
DENIED = ("AccessDenied", "UnrecognizedClient", "InvalidSignature", "ExpiredToken", "InvalidClientTokenId")
KEY_ADVICE = (
    "AWS credentials that allow ce:GetCostAndUsage are needed, in an account that has Cost Explorer switched "
    "on. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or `aws_profile`."
)


@dataclass(frozen=True)
class Group:
    keys: tuple[str | None, str | None]
    amount: Decimal
    currency: str
    quantity: Decimal | None
    unit: str | None


@dataclass(frozen=True)
class Costs:
    """One report. Its days are read one by one, so that a bad amount spoils only its own."""

    results: dict[date, list[Json]]
    replies: Sequence[Reply]

    def is_estimated(self, day: date) -> bool:
        return any(result.get("Estimated", True) for result in self.results[day])

    def on(self, day: date) -> list[Group]:
        if day not in self.results:
            raise BadReply(f"{NAME} left out {day}")
        with reading(NAME):
            groups = [group(each) for result in self.results[day] for each in entries(result)]
        if len({each.keys for each in groups}) < len(groups):
            raise BadReply(f"{NAME} served the same rows twice")
        return groups


def entries(result: Json) -> list[Json]:
    """A reply that ignores the grouping has a total in place of groups."""
    if result.get("Total") and not result.get("Groups"):
        return [{"Keys": [], "Metrics": result["Total"]}]
    return listed(result, "Groups")


def group(entry: Json) -> Group:
    keys: list[Any] = listed(entry, "Keys")
    first, second, *_ = *keys, None, None
    if not all(isinstance(key, str) for key in keys):
        raise TypeError("a key is not text")
    cost, used = entry["Metrics"]["UnblendedCost"], entry["Metrics"].get("UsageQuantity")
    quantity, unit = (amounts.quantity(used.get("Amount")), str(used.get("Unit"))) if used else (None, None)
    return Group((first, second), amounts.usd(cost.get("Amount")), str(cost["Unit"]), quantity, unit)


class CostExplorer:
    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.secrets: list[str] = []

    @cached_property
    def client(self) -> Any:
        """Made on first use, because finding credentials can take a request."""
        url = self.provider.base_url
        config = Config(
            connect_timeout=self.provider.timeout_seconds,
            read_timeout=self.provider.timeout_seconds,
            retries={"total_max_attempts": 1},
            proxies={} if url and url.startswith("http:") else None,  # a proxy could read a session token
        )
        session = boto3.Session(profile_name=self.provider.aws_profile)
        if not (credentials := session.get_credentials()):
            raise Refused(f"No AWS credentials were found. {KEY_ADVICE}")
        self.secrets = list(filter(None, (credentials.access_key, credentials.secret_key, credentials.token)))
        return session.client("ce", region_name="us-east-1", endpoint_url=url, config=config)

    def costs(self, days: Sequence[date], group_by: Sequence[Json], where: Json | None = None) -> Costs:
        query = {
            "TimePeriod": {"Start": str(days[0]), "End": str(days[-1] + DAY)},
            "Granularity": "DAILY",
            "Metrics": ["UnblendedCost", "UsageQuantity"],
            "GroupBy": list(group_by),
            **({"Filter": where} if where else {}),
        }
        results, replies, tokens = defaultdict(list), [], set()
        for _ in range(MAX_PAGES):
            page = retrying()(self.attempt, query)
            replies.append(Reply(f"GetCostAndUsage {to_json(query)}", to_json(page)))
            with reading(NAME):
                for result in listed(page, "ResultsByTime"):
                    start, end = (date.fromisoformat(result["TimePeriod"][edge]) for edge in ("Start", "End"))
                    if end != start + DAY:
                        raise BadReply(f"{NAME} gave a total that is not within one day, starting on {start}")
                    results[start].append(result)
                if not (token := page.get("NextPageToken")):
                    return Costs(dict(results), replies)
                if token in tokens:
                    raise BadReply(f"{NAME} promised more pages but gave no new cursor")
                tokens.add(token)
            query |= {"NextPageToken": token}
        raise BadReply(f"{NAME} went on for more than {MAX_PAGES} pages")

    def attempt(self, query: Json) -> Json:
        with reading(NAME):  # outermost, since a timeout is an OSError too
            try:
                page: Json = self.client.get_cost_and_usage(**query)
            except (exceptions.ClientError, exceptions.BotoCoreError) as error:
                fault = self.fault(error)
            else:
                del page["ResponseMetadata"]
                if "ResultsByTime" in page:
                    return self.redacted(page)
                fault = Unavailable(f"The reply from {NAME} is not a whole JSON report. {TRY_LATER}")
        raise fault  # outside the `except`, so that no error that quotes a credential stays attached

    def redacted(self, value: Any) -> Json:
        for secret in self.secrets:
            value = redact(value, secret)
        return dict(value)

    def fault(self, error: Any) -> Fault:
        words = quote(self.redacted({"error": str(error)})["error"], "")
        if isinstance(error, exceptions.ReadTimeoutError):
            return Unavailable(
                f"{NAME} timed out after {self.provider.timeout_seconds:g} seconds. {WAIT_LONGER}"
            )
        if isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError):
            return Unavailable(f"The connection to {NAME} failed: {words}. {TRY_LATER}")
        if isinstance(error, exceptions.IncompleteReadError):
            return Unavailable(f"The reply from {NAME} was cut short. {TRY_LATER}")
        if not isinstance(error, exceptions.ClientError):
            return Refused(f"{words}. {KEY_ADVICE}")
        status, code = (
            error.response["ResponseMetadata"]["HTTPStatusCode"],
            str(error.response["Error"]["Code"]),
        )
        said = f"{NAME} answered HTTP {status} ({words})."
        if code in THROTTLED or status == 429:
            return Unavailable(f"{said} Run this day again when the rate limit has lifted.", 429)
        if code.startswith(DENIED) or status in (401, 403):
            return Refused(f"{said} {KEY_ADVICE}")
        if status >= 500:
            return Unavailable(f"{said} {TRY_LATER}", status)
        return Rejected(
            f"{said} It keeps about 13 months: check `start` and the provider in the config.", status
        )
