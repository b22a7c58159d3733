"""What the first lines of each log source say about its paths, format, fields and prices."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

from tieout.connectors.logs.labels import MARKS
from tieout.connectors.outages import Unreachable
from tieout.connectors.places import find_files
from tieout.connectors.prices import Purchase, price_rows
from tieout.pipelines.onboarding.checkups import Checkup, Finding, misconfigured, ok, warning
from tieout.pipelines.onboarding.log_preview import (
    Preview,
    Sample,
    best_format,
    preview,
    sample_files,
    sample_table,
)
from tieout.pipelines.warehouse.routing import route, source_accounts
from tieout.schemas.config import Config
from tieout.schemas.config.labels import BUILT_IN_LABELS
from tieout.schemas.config.logs import LogSource, mappable_fields
from tieout.schemas.project import File, Project
from tieout.schemas.wording import plural

MOST_NAMES = 10


def check_sources(project: Project, today: date, labels: dict[str, set[str]]) -> Iterator[Checkup]:
    """The values that were seen are added to `labels`."""
    taken: set[File] = set()
    runs: dict[str, set[str]] = defaultdict(set)  # by format
    for number, source in enumerate(project.config.logs, 1):
        subject = f"logs[{number}]: {source.place} ({source.format})"
        findings: list[Finding] = []
        try:
            files = [] if source.table else own_files(project, source, taken, findings)
            sample = (
                sample_table(project, source)
                if source.table
                else sample_files(files, source.query, project.label)
            )
        except Unreachable as error:
            yield Checkup(subject, [Finding("failed", str(error))])
            continue
        if source.paths and not files:
            yield Checkup(subject, findings)
            continue
        if files:
            folder_of = project.folder_finder(source.paths)
            sample.blocks[:] = [
                block._replace(source_folder=folder_of(files[block.log_id])) for block in sample.blocks
            ]
        seen = preview(source, sample)
        for name, values in seen.labels.items():
            labels.setdefault(name, set()).update(values)
        findings += [
            *check_lines(project, source, sample, seen, len(files)),
            *check_fields(project.config, source, seen),
            *check_labels(source, seen),
            *check_models(project.config, source, seen, today),
        ]
        runs[source.format].update(seen.labels.get("run_id", []))
        findings += check_sessions(source, runs)
        examples = [
            {"line": f"{line.pop('source_file')}:{line.pop('source_line')}"} | line for line in seen.examples
        ]
        yield Checkup(
            subject, findings, examples, {"a task": seen.with_task > 0, "usage": seen.with_usage > 0}
        )


def check_sessions(source: LogSource, runs: dict[str, set[str]]) -> Iterator[Finding]:
    """A result adds up its session's calls under no id of theirs, so nothing can merge them."""
    for name in sorted(runs.keys() - {"agent-sdk"}):
        if source.format in (name, "agent-sdk") and (shared := runs[name] & runs.get("agent-sdk", set())):
            yield misconfigured(
                f"The agent-sdk and {name} sources both hold {plural(len(shared), 'session')}, "
                "whose work would count twice. Keep one source for them."
            )


def own_files(project: Project, source: LogSource, taken: set[File], findings: list[Finding]) -> list[File]:
    """Those that no earlier source has. They are added to `taken`, and what is amiss to `findings`."""
    matches = find_files(project, source.paths)
    files = [path for path in matches if path not in taken]
    taken.update(files)
    if not matches:
        findings.append(misconfigured(f"No file matches. Paths are relative to {project.root}."))
    elif len(files) < len(matches):
        findings.append(warning(f"An earlier source takes {plural(len(matches) - len(files), 'file')}."))
    return files


def check_lines(
    project: Project, source: LogSource, sample: Sample, seen: Preview, files: int
) -> Iterator[Finding]:
    for path, reason in sample.unreadable.items():
        yield misconfigured(f"Cannot read {project.label(path)}: {reason}.")
    if seen.understood:
        kinds = ", ".join(plural(count, f"{kind} line") for kind, count in seen.kinds.items())
        sampled = (
            f"{plural(files, 'file')}. A sample of their first lines" if files else "A sample of its rows"
        )
        yield ok(f"{sampled} holds {kinds}.")
    else:
        yield misconfigured(
            "No call, activity or outcome is in the first lines. Check `format` and `fields`."
        )
    if seen.work and not (seen.with_task or seen.with_usage):
        yield misconfigured("No line has a task or usage, so these logs can place no cost.")
    if not seen.with_model:
        name, previews = best_format(sample)
        if name != source.format and previews[name].score[:2] > seen.score[:2]:
            unmapped = ", and no `fields`" if source.fields else ""
            yield misconfigured(
                f'These lines have models or token counts if read with format = "{name}"{unmapped}.'
            )
    for rejection in seen.rejections:
        where = f"{rejection['first']['file']}:{rejection['first']['line']}"
        yield warning(f"{plural(rejection['lines'], 'line')} rejected, as at {where}: {rejection['reason']}.")
    for doubt in seen.doubts[:MOST_NAMES]:
        where = f"{doubt['first']['file']}:{doubt['first']['line']}"
        yield warning(f"{plural(doubt['calls'], 'call')} in doubt, as at {where}: {doubt['reason']}.")


def check_fields(config: Config, source: LogSource, seen: Preview) -> Iterator[Finding]:
    for name, path in source.fields.items():
        if seen.filled.get(name) == 0:
            yield warning(f"fields.{name} = {path!r} gave nothing on any line. Check the path.")
    calls = seen.kinds.get("call", 0)
    for having, among, field, result in (
        (seen.with_task, seen.work, "task_id", "their spend stays unattributed"),
        (seen.with_time, seen.work, "timestamp", "they are valued at list price"),
        (seen.with_usage, calls, "usage", "they are joined to the bill by time alone"),
    ):
        if having < among:
            yield warning(
                f"No {field} on {among - having:,} of {plural(among, 'line')}, so {result}.{cure(source, field)}"
            )
    known = {"accepted", "rejected", "failed", *map(str.lower, config.outcomes)}
    if unmapped := [result for result in seen.results if result.lower() not in known]:
        yield warning(f"These outcomes leave a task open unless [outcomes] maps them: {listed(unmapped)}.")
    if seen.first_at and seen.first_at.date() < config.start:
        yield warning(
            f"Lines go back to {seen.first_at.date()}. No bill before `start`, {config.start}, is read."
        )


def cure(source: LogSource, field: str) -> str:
    if field in mappable_fields(source.format):
        return f" If it has another name, set fields.{field}."
    if (source.format, field) == ("agent-sdk", "timestamp"):
        return " Put the date in the name of each file or its folder, as in 2026-12-01/pr-7.json."
    return ""


def check_labels(source: LogSource, seen: Preview) -> Iterator[Finding]:
    for name, values in seen.labels.items():
        if name not in BUILT_IN_LABELS:
            yield ok(f"The label {name} has {plural(len(values), 'value')}: {listed(values)}.")
            for mark in (mark for mark in MARKS if mark in values):
                yield warning(f"The label {name} is kept as {mark} on some lines, because {MARKS[mark]}.")
    for name, path in source.labels.items():
        if name not in seen.labels or seen.labels[name] == [source.set.get(name)]:
            yield warning(f"labels.{name} = {path!r} gave nothing on any line. Check the path.")


def check_models(config: Config, source: LogSource, seen: Preview, today: date) -> Iterator[Finding]:
    priced, unpriced, unbilled = set[str](), set[str](), set[str]()
    doubts: dict[str, str] = {}
    for used in seen.models:
        if not (model := used["model"]):
            continue
        account = source_accounts(config, source).get((used["provider"] or "").lower())
        provider = route(config, account or used["provider"], model)
        seller = config.providers[provider].type if provider in config.providers else provider
        purchase = Purchase(provider, seller, used["day"] or today, model, None, None, None)
        price = next(price_rows(purchase, config.prices))
        (priced if "input_usd" in price else unpriced).add(model)
        if price["left_out"]:
            doubts[model] = f"its list price leaves out {price['left_out']}"
        elif price["up_to_tokens"] and (used["summed_tokens"] or 0) > price["up_to_tokens"]:
            doubts[model] = "some add up several prompts, and their price depends on the length of each"
        if config.providers and provider not in config.providers:
            unbilled.add(model)
    if priced:
        yield ok(f"List prices are known for {listed(sorted(priced))}.")
    if unpriced:
        yield warning(f"No list price for {listed(sorted(unpriced))}. Add [[prices]].")
    for model in sorted(doubts)[:MOST_NAMES]:
        yield warning(f"Calls to {model} will be in doubt: {doubts[model]}.")
    if unbilled:
        yield warning(
            f"No one provider in the config bills {listed(sorted(unbilled))}, so their cost is an estimate. "
            "Add the provider, or name it with this source's `provider`."
        )


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    return ", ".join(names[:MOST_NAMES]) + more
