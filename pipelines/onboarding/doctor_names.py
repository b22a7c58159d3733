"""Keys, scopes, tags, owners and lookups that the config names, and the bills and logs do not."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from unicodedata import normalize

from tieout.connectors.bill import Bill
from tieout.connectors.lookups import read_sheets
from tieout.pipelines.onboarding.checkups import Finding, misconfigured, ok, warning
from tieout.pipelines.onboarding.doctor_logs import listed
from tieout.pipelines.warehouse.routing import Directory, Payer, tagged_task
from tieout.schemas.config import Config
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import Project
from tieout.schemas.wording import describe_days, plural


def check_names(config: Config, bills: Mapping[str, Sequence[Bill]]) -> Iterator[Finding]:
    """A provider whose bills could not be read has no say."""
    payers = payers_on(bills)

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

    for section, entries in (("tags", config.tags), ("owners", config.owners)):
        directory = Directory(entries)
        matched = {place + 1 for payer in payers for place, _ in directory.matches(payer)}
        for number, entry in enumerate(entries, 1):
            if bills.get(entry.provider) and number not in matched:
                name = entry.pattern.pattern if entry.pattern else entry.api_key_id or entry.scope_id
                yield warning(f"{section}[{number}]: nothing on {where([entry.provider])} matches {name}.")


def payers_on(bills: Mapping[str, Sequence[Bill]]) -> set[Payer]:
    return {
        Payer(provider, *map(row.get, Payer._fields[1:]))
        for provider, own in bills.items()
        for bill in own
        for row in (*bill.lines, *bill.usage)
    }


def loosely(value: str) -> str:
    """Without what typing or a spreadsheet changes: letter case, Unicode form and leading zeros."""
    return normalize("NFKC", value).casefold().lstrip("0")


def check_lookups(
    project: Project, bills: Mapping[str, Sequence[Bill]], logged: Mapping[str, set[str]]
) -> Iterator[Finding]:
    try:
        sheets = read_sheets(project)
    except ConfigError as error:
        yield misconfigured(str(error))
        return
    seen = defaultdict(set, {name: set(values) for name, values in logged.items()})

    def note(rows: Iterable[Mapping[str, str | None]]) -> None:
        for name, value in (pair for row in rows for pair in row.items()):
            seen[name].update([value] if value else [])

    note(owner.labels for owner in project.config.owners)
    tags = Directory(project.config.tags)
    for payer in payers_on(bills):
        scope, key = payer.scope_name or payer.scope_id, payer.api_key_name or payer.api_key_id
        note(
            [
                {
                    "provider": payer.provider,
                    "workspace": scope,
                    "api_key": key,
                    "task_id": tagged_task(tags, payer),
                }
            ]
        )
    for lookup, sheet in zip(project.config.lookups, sheets, strict=True):
        values = seen[sheet.on]
        found, missing = values & sheet.labels.keys(), sorted(values - sheet.labels.keys())
        if found:
            rest = f" It has no row for {listed(missing)}." if missing else ""
            yield ok(f"{lookup.file} matches {plural(len(found), 'value')} of {sheet.on}.{rest}")
        else:
            has = f"whose {sheet.on} is {listed(missing)}" if missing else f"which has no {sheet.on}"
            yield warning(f"{lookup.file} matches nothing in the sample of logs and bills, {has}.")
        keys = {loosely(key): key for key in sheet.labels.keys() - found}
        if near := [f"{keys[loosely(value)]!r} for {value!r}" for value in missing if loosely(value) in keys]:
            yield warning(
                f"{lookup.file} has {listed(near)}. A row is used only if it is spelt exactly as logged."
            )
        note(sheet.labels[value] for value in found)
