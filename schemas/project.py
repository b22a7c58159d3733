"""A config file, and the paths that follow from it."""

import glob
import os
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache, cached_property
from itertools import filterfalse, takewhile
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tieout.schemas.config import Config
from tieout.schemas.config.section import is_url
from tieout.schemas.errors import ConfigError


@dataclass(frozen=True, slots=True)
class RemoteFile:
    """An object in a bucket, as it was listed."""

    url: str
    folder: str
    size: int
    modified: float  # Unix time
    etag: str
    system: Any = field(compare=False, repr=False)  # the fsspec file system that listed it

    @property
    def version(self) -> str:
        return f"{self.size} {self.modified} {self.etag}"


File = Path | RemoteFile


@dataclass(frozen=True)
class Project:
    config_path: Path
    config: Config

    @cached_property
    def root(self) -> Path:
        return self.config_path.parent

    @property
    def data_dir(self) -> Path:
        return self.root / self.config.data_dir.expanduser()

    @property
    def warehouse(self) -> Path:
        return self.data_dir / "warehouse.duckdb"

    def find_files(self, patterns: Iterable[str]) -> list[Path]:
        """The local files that the config's patterns match, each once."""
        # There may be tens of thousands, so each folder is resolved once.
        resolved = cache(lambda folder: (self.root / folder).resolve())
        files = set()
        for pattern in filterfalse(is_url, patterns):
            for match in glob.iglob(str(Path(pattern).expanduser()), root_dir=self.root, recursive=True):  # noqa: PTH207
                folder, name = os.path.split(match)
                if (path := resolved(folder) / name).is_file():
                    files.add(path.resolve() if path.is_symlink() else path)
        return sorted(files, key=lambda path: path.parts)

    def folder_finder(self, patterns: Iterable[str]) -> Callable[[File], str]:
        """What names a file's folder: the first that a pattern's wildcards stand for, or else the one that it is in."""
        fixed = (
            takewhile(lambda part: not glob.has_magic(part), Path(each).expanduser().parts)
            for each in filterfalse(is_url, patterns)
        )
        tops = [self.root.joinpath(*parts).resolve() for parts in fixed]

        def folder_of(path: File) -> str:
            if isinstance(path, RemoteFile):
                return path.folder
            below = (
                path.parts[len(top.parts) : -1] for top in tops if path.parts[: len(top.parts)] == top.parts
            )
            return as_text(next((folders[0] for folders in below if folders), path.parent.name))

        return folder_of

    def label(self, path: File) -> str:
        """How a file is named in tables and messages."""
        if isinstance(path, RemoteFile):
            return path.url
        return as_text(path.as_posix().removeprefix(self.root.as_posix().removesuffix("/") + "/"))


def as_text(path: str | Path) -> str:
    """A file's name can have bytes that are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def load_project(path: Path | None = None) -> Project:
    path = (path or Path(os.environ.get("TIEOUT_CONFIG") or "tieout.toml")).resolve()
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"), parse_float=Decimal)
        return Project(path, Config.model_validate(settings))
    except FileNotFoundError:
        raise ConfigError(f"There is no {path}. Run `tieout init`, or pass --config PATH.") from None
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise ConfigError(f"{path}: {describe(error)}") from None
    except (ValueError, ArithmeticError, RecursionError):
        raise ConfigError(f"{path} holds a number too large to read, or lists nested too deeply.") from None


def describe(error: ValidationError) -> str:
    """Each problem by its key. Values are left out, in case one is a secret."""
    problems = []
    for problem in error.errors():
        key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
        key = " ".join(key.split())[:100]
        message = problem["msg"].removeprefix("Value error, ")
        problems.append(f"{key.lstrip('.')}: {message}" if key else message)
    return "; ".join(problems)
