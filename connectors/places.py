"""Finding log and bill files wherever they are. An object in a bucket is known by its listing."""

import glob
import logging
import re
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import Any

from tieout.connectors.outages import Unreachable, from_extra, unreachable
from tieout.schemas.config.section import EXTRAS, is_url
from tieout.schemas.project import File, Project, RemoteFile

LIBRARIES = {"s3": "s3fs", "gcs": "gcsfs", "azure": "adlfs"}
# Left alone, these libraries keep trying for minutes.
OPTIONS: dict[str, dict[str, Any]] = {
    "s3": {"config_kwargs": {"connect_timeout": 5, "read_timeout": 30, "retries": {"max_attempts": 1}}},
    "gcs": {"requests_timeout": 300},
    "azure": {"connection_timeout": 5, "read_timeout": 30},
}
# These log addresses and keys, and Dagster can be told to store every logger's lines.
LOGGERS = (*LIBRARIES.values(), "aiobotocore", "azure", "botocore", "fsspec", "google", "msal", "urllib3")
FIRST_ANSWER_SECONDS = 15


def find_files(project: Project, patterns: Sequence[str]) -> list[File]:
    """What the patterns match, each once. Raises Unreachable rather than give part of it."""
    remote = {file.url: file for url in reversed(patterns) if is_url(url) for file in list_objects(url)}
    return [*project.find_files(patterns), *(remote[url] for url in sorted(remote))]


def list_objects(pattern: str) -> list[RemoteFile]:
    """One flat listing, matched here: fsspec's own glob passes over the folders that it fails to list."""
    scheme, path = pattern.split("://", 1)
    *folders, name = path.split("/")
    fixed = list(takewhile(lambda part: not glob.has_magic(part), folders))
    prefix = re.split(r"[*?[]", [*folders, name][len(fixed)])[0]
    system, listing = listing_of(pattern, "/".join(fixed), prefix)
    from fsspec.utils import glob_translate

    # As on a disk, ** is two ordinary stars unless it stands alone.
    globs = (part if part == "**" else re.sub(r"\*+", "*", part) for part in path.split("/"))
    matches = re.compile(glob_translate("/".join(globs))).match
    files = []
    for key, details in listing.items():
        parts = key.split("/")
        below = parts[len(fixed) :]
        # As on a disk, a wildcard passes over hidden names, which writers give to unfinished files.
        is_hidden = any(part.startswith(".") for part in below) and "/." not in path
        if details["type"] == "file" and parts[-1] and matches(key) and not is_hidden:
            modified = details.get("LastModified") or details.get("mtime") or details["last_modified"]
            files.append(
                RemoteFile(
                    url=f"{scheme}://{key}",
                    folder=below[0] if len(below) > 1 else parts[-2],
                    size=details["size"],
                    modified=modified.timestamp(),
                    etag=details.get("ETag") or details.get("etag") or "",
                    system=system,
                )
            )
    return files


def listing_of(pattern: str, folder: str, prefix: str) -> tuple[Any, dict[str, dict[str, Any]]]:
    """The file system, and all its keys below a folder. Its address and keys are what it finds in the environment."""
    scheme = pattern.partition(":")[0]
    extra = EXTRAS[scheme]
    from_extra(LIBRARIES[extra], extra, pattern)
    import fsspec.asyn

    for logger in map(logging.getLogger, LOGGERS):
        logger.propagate = False
        logger.handlers = logger.handlers or [logging.NullHandler()]
    try:
        system = fsspec.filesystem(
            scheme, skip_instance_cache=True, use_listings_cache=False, **OPTIONS[extra]
        )
        system.retries = 3
        promptly = partial(fsspec.asyn.sync, system.loop, timeout=FIRST_ANSWER_SECONDS)
        # A listing may rightly take minutes, so one of next to nothing shows first that the server answers.
        promptly(system._find, folder, prefix=f"{prefix}tieout-probe")
        listing = system.find(folder, prefix=prefix, detail=True)
        if not listing and extra == "azure":  # it lists a missing container as empty
            promptly(system._info, folder.partition("/")[0])
    except FileNotFoundError:
        raise Unreachable(f"Cannot read {pattern}: there is no such bucket.") from None
    except Exception as error:
        raise unreachable(pattern, error) from None
    return system, listing
