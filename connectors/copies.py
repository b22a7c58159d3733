"""Local copies of objects in buckets, since the readers take only paths."""

import os
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, gettempdir
from uuid import uuid4

import xxhash
from filelock import FileLock

from tieout.connectors.outages import Unreachable, unreachable
from tieout.schemas.project import File, RemoteFile

DOWNLOADS = 16  # at once
PASSING = "tieout-logs-"
BYTES_AHEAD = 256 << 20  # of the copies that wait to be read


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
