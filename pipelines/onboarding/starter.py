"""A first tieout.toml, with a `[[logs]]` source for each path that the user gives."""

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from importlib import resources
from pathlib import Path
from string import Template

from pydantic import ValidationError

from tieout.connectors.logs.formats import FORMATS
from tieout.connectors.places import find_files
from tieout.pipelines.onboarding.first_query import first_query
from tieout.pipelines.onboarding.log_preview import Preview, best_format, preview, sample_files, sample_table
from tieout.schemas.config import Config
from tieout.schemas.config.logs import TRANSCRIPT_FORMATS, LogSource
from tieout.schemas.config.section import is_url
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import File, Project, describe
from tieout.schemas.wording import toml_string

DEFAULT_SOURCE = LogSource(paths=["logs/**/*.jsonl*"])
# What a folder is searched for. A trailing * takes in rotated and compressed files. CloudWatch numbers its exports.
LOG_NAMES = (
    "*.jsonl*",
    "*.ndjson*",
    "*.json",
    "*.json.*",
    "*.log",
    "*.log.*",
    "*.parquet",
    "*.csv",
    "*.tsv",
    "[0-9]*[0-9].gz",
)
SUBSCRIPTION_HINT = "## Say who paid: true for a subscription, false for an API key.\n# subscription = true\n"
ADMIN_KEYS = {"anthropic": "ANTHROPIC_ADMIN_KEY", "openai": "OPENAI_ADMIN_KEY"}


@dataclass(frozen=True)
class Offer:
    """The source that reads some files best, and the other formats that some of them are in."""

    source: LogSource
    files: int
    preview: Preview
    other_formats: list[str]


def offer_sources(given: str, config_path: Path) -> list[Offer]:
    """Sources for a file, folder or glob as it was typed in the working directory."""
    project = Project(config_path, Config(start=date.max))
    matches = {pattern: find_files(project, [pattern]) for pattern in patterns_for(given, project.root)}
    if not any(matches.values()):
        raise ConfigError(
            f"No log file matches {given}. Give a file, a folder of JSON, Parquet or CSV files, or a glob."
        )
    offers = [best_offer(project, pattern, paths) for pattern, paths in matches.items() if paths]
    if understood := [offer for offer in offers if any(offer.preview.score)]:
        return understood
    raise ConfigError(
        f"No model call was found in the first lines of {given}, read as any of {', '.join(FORMATS)}. "
        "Nor do they seem to count tokens. Run `tieout init` without them, and map `fields` or write a `query`."
    )


def offer_table(table: str, url_env: str, config_path: Path) -> Offer:
    source = checked_source(table=table, url_env=url_env)
    best, previews = best_format(sample_table(Project(config_path, Config(start=date.max)), source))
    if not any(previews[best].score):
        raise ConfigError(
            f"No model call was found in {source.place}, read as any of {', '.join(FORMATS)}. "
            "If its columns have other names, run `tieout init` without it and map `fields`."
        )
    return Offer(source.model_copy(update={"format": best}), 0, previews[best], [])


def checked_source(**settings: str) -> LogSource:
    try:
        return LogSource.model_validate(settings)
    except ValidationError as error:
        raise ConfigError(f"{describe(error)}.") from None


def patterns_for(given: str, root: Path) -> list[str]:
    """Patterns as the config needs them: relative to its folder, or absolute for files outside it."""
    if is_url(given):
        is_folder = given.endswith("/") or given.count("/") == 2
        urls = [f"{given.removesuffix('/')}/**/{name}" for name in LOG_NAMES] if is_folder else [given]
        return [checked_source(paths=url).paths[0] for url in urls]
    path = Path(os.path.abspath(os.path.expanduser(given)))  # noqa: PTH100, PTH111 (resolve() follows links)
    if path.exists():
        literal, rest = path, []
    else:
        literal = next(folder for folder in path.parents if folder.is_dir())
        rest = list(path.relative_to(literal).parts)
    literal = literal.relative_to(root) if literal.is_relative_to(root) else literal
    pattern = Path(glob.escape(str(literal)).replace("~", "[~]"), *rest)  # a bare ~ would mean home
    patterns = [pattern / "**" / name for name in LOG_NAMES] if path.is_dir() else [pattern]
    return [each.as_posix() for each in patterns]


def best_offer(project: Project, pattern: str, paths: Sequence[File]) -> Offer:
    sample = sample_files(paths, None, project.label)
    for path, reason in sample.unreadable.items():
        raise ConfigError(f"Cannot read {project.label(path)}: {reason}.")
    best, previews = best_format(sample)
    read = set(previews[best].files_with_work)
    others = [name for name, seen in previews.items() if seen.with_usage and set(seen.files_with_work) - read]
    seen = previews[best]
    offer = Offer(LogSource.model_validate({"paths": pattern, "format": best}), len(paths), seen, others)
    is_partial = not seen.with_usage or (
        best == "native" and not (seen.with_model and seen.with_task and seen.with_time)
    )
    if is_partial and (query := first_query(sample.blocks)):
        source = LogSource(paths=[pattern], query=query)
        queried = preview(source, sample_files(paths, query, project.label))
        # A query leaves out outcomes and tool calls, which a native source would keep.
        keeps_all = best != "native" or not seen.kinds.keys() & {"outcome", "tool"}
        if keeps_all and queried.with_usage >= seen.with_usage and queried.gains_on(seen):
            return Offer(source, len(paths), queried, [])
    return offer


def providers_with_keys() -> list[str]:
    return [name for name, variable in ADMIN_KEYS.items() if os.environ.get(variable)]


def starter_config(offers: Sequence[Offer], providers: Sequence[str], today: date) -> str:
    """It starts where the logs do, so that earlier bills do not all show as unlogged."""
    first_days = [offer.preview.first_at.date() for offer in offers if offer.preview.first_at]
    template = resources.files(__package__).joinpath("starter.toml").read_text(encoding="utf-8")
    for name in providers:
        template = template.replace(f"# [providers.{name}]", f"[providers.{name}]")
    return Template(template).substitute(
        start=min(today, *first_days) if first_days else today - timedelta(days=30),
        formats=", ".join(FORMATS),
        sources=as_toml([offer.source for offer in offers] or [DEFAULT_SOURCE]),
    )


def as_toml(sources: Sequence[LogSource]) -> str:
    by_format: dict[tuple[str, str | None], dict[str, None]] = {}
    tables = [
        f'[[logs]]\nformat = "{source.format}"\nurl_env = "{source.url_env}"\ntable = {toml_string(source.table)}\n'
        for source in sources
        if source.table
    ]
    for source in (source for source in sources if source.paths):
        by_format.setdefault((source.format, source.query), {}).update(dict.fromkeys(source.paths))
    files = (
        f'[[logs]]\npaths = [{", ".join(map(toml_string, paths))}]\nformat = "{name}"\n'
        + (SUBSCRIPTION_HINT if name in TRANSCRIPT_FORMATS else "")
        + (f"query = {toml_lines(query)}\n" if query else "")
        for (name, query), paths in by_format.items()
    )
    return "\n".join([*files, *tables])


def toml_lines(text: str) -> str:
    return toml_string(text) if "'''" in text else f"'''\n{text}'''"


def write_new(path: Path, text: str) -> None:
    try:
        content = text.encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except UnicodeEncodeError:
        raise ConfigError("A log path is not valid UTF-8, so the config cannot hold it.") from None
    except OSError as error:
        raise ConfigError(f"Cannot create {path}: {error.strerror}.") from None
