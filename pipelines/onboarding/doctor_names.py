"""Keys, scopes and tags that the config names and the bills do not."""

from collections.abc import Iterator, Mapping, Sequence

from tieout.connectors.bill import Bill
from tieout.pipelines.onboarding.checkups import Finding, warning
from tieout.pipelines.onboarding.doctor_logs import listed
from tieout.pipelines.warehouse.routing import Payer, tagged_task
from tieout.schemas.config import Config
from tieout.schemas.wording import describe_days


def check_names(config: Config, bills: Mapping[str, Sequence[Bill]]) -> Iterator[Finding]:
    """A provider whose bills could not be read has no say."""
    payers = {
        Payer(provider, *map(row.get, Payer._fields[1:]))
        for provider, own in bills.items()
        for bill in own
        for row in (*bill.lines, *bill.usage)
    }

    def where(providers: Sequence[str]) -> str:
        return (
            f"the bills of {describe_days(sorted({bill.day for name in providers for bill in bills[name]}))}"
        )

    for number, source in enumerate(config.logs, 1):
        providers = [name for name in bills if name == source.provider] or list(bills)
        if not providers or not all(bills[name] for name in providers):
            continue
        own = [payer._asdict() for payer in payers if payer[0] in providers]
        for kind, declared in (("api_key", source.api_key_ids), ("scope", source.scope_ids)):
            known = {payer[f"{kind}_{part}"] for payer in own for part in ("id", "name")} - {None}
            if missing := [name for name in declared if name not in known]:
                yield warning(
                    f"logs[{number}].{kind}_ids: nothing on {where(providers)} matches {listed(missing)}. "
                    + (f"They have {listed(sorted(map(str, known)))}." if known else "They name none at all.")
                )

    for number, tag in enumerate(config.tags, 1):
        alone = config.model_copy(update={"tags": [tag]})
        if bills.get(tag.provider) and not any(tagged_task(alone, payer) for payer in payers):
            name = tag.pattern.pattern if tag.pattern else tag.api_key_id or tag.scope_id
            yield warning(f"tags[{number}]: nothing on {where([tag.provider])} matches {name}.")
