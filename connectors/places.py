"""Log and bill files wherever they are. An object in a bucket is known by its listing, and read from a local copy."""

import glob
import logging
import os
import re
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, gettempdir
from typing import Any
from uuid import uuid4

import xxhash
from filelock import FileLock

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
DOWNLOADS = 16  # at once
PASSING = "tieout-logs-"
BYTES_AHEAD = 256 << 20  # of the copies that wait to be read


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


class Refused(Unreachable):
    """One object cannot be had, though the others may."""


def download(file: RemoteFile, target: Path) -> Path:
    """The copy has the object's time. It appears whole or not at all."""
    target.parent.mkdir(mode=0o770, parents=True, exist_ok=True)
    draft = target.with_name(uuid4().hex)
    try:
        file.system.get_file(file.url.split("://", 1)[1], str(draft))
        os.utime(draft, (file.modified, file.modified))
        return draft.replace(target)
    except FileNotFoundError:
        raise FileNotFoundError(file.url) from None
    except Exception as error:
        kind = Refused if isinstance(error, PermissionError) else Unreachable
        raise kind(str(unreachable(file.url, error))) from None
    finally:
        draft.unlink(missing_ok=True)


def copy_path(folder: Path, file: RemoteFile) -> Path:
    """Readers go by the end of a name. Nothing else of a key becomes part of a path."""
    version = xxhash.xxh3_128_hexdigest(f"{file.url} {file.version}".encode())
    return folder / version / os.fsdecode(PurePosixPath(file.url).name.encode()[-200:].lstrip(b".") or b"_")


@contextmanager
def downloads() -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(DOWNLOADS)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def passing_folder() -> Iterator[Path]:
    """A temporary folder. Those that killed runs left are cleared first: a lock tells them from any still in use."""
    for left in Path(gettempdir()).glob(f"{PASSING}*/lock"):
        with suppress(OSError), FileLock(left, timeout=0):
            shutil.rmtree(left.parent)
    with TemporaryDirectory(prefix=PASSING) as name, FileLock(Path(name, "lock")):
        yield Path(name)


def on_disk(files: Iterable[File]) -> Iterator[tuple[File, Callable[[], Path]]]:
    """Each file, with what gives a path to read it at. Logs hold prompts, so a copy goes as soon as it is read."""
    remote: deque[RemoteFile] = deque()
    for file in files:
        if isinstance(file, Path):
            yield file, partial(Path, file)
        else:
            remote.append(file)
    if not remote:
        return
    with passing_folder() as folder, downloads() as pool:
        ahead: deque[tuple[RemoteFile, Future[Path]]] = deque()
        while remote or ahead:
            while remote and len(ahead) < 2 * DOWNLOADS and sum(each.size for each, _ in ahead) < BYTES_AHEAD:
                file = remote.popleft()
                ahead.append((file, pool.submit(download, file, copy_path(folder, file))))
            file, copy = ahead.popleft()
            yield file, copy.result
            shutil.rmtree(copy_path(folder, file).parent, ignore_errors=True)


def kept_on_disk(files: Sequence[File], folder: Path) -> list[Path]:
    """A path for each file. The folder keeps a copy of each object as it is now, and nothing else."""
    paths = [file if isinstance(file, Path) else copy_path(folder, file) for file in files]
    with downloads() as pool:
        copies = [
            pool.submit(download, file, path)
            for file, path in zip(files, paths, strict=True)
            if isinstance(file, RemoteFile) and not (path.exists() and path.stat().st_size == file.size)
        ]
        try:
            for copy in copies:
                copy.result()
        except FileNotFoundError as error:
            raise Unreachable(f"Cannot read {error}: it was deleted just now.") from None
    for stale in set(folder.glob("*")) - {path.parent for path in paths}:
        shutil.rmtree(stale, ignore_errors=True)
    return paths
