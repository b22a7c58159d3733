"""What a provider's stored bills were read with. When that changes, even final days are read again."""

import hashlib
import os
from functools import cache
from importlib import import_module
from pathlib import Path

from tieout import connectors
from tieout.connectors.outages import Unreachable
from tieout.connectors.places import find_files
from tieout.pipelines.store.layout import digest
from tieout.pipelines.store.log_scan import stamp
from tieout.schemas.config.providers import Provider
from tieout.schemas.project import Project

READERS = ("bill_files/**/*.py", "bill_files/**/*.sql", "*.py")
NOT_IN_BILLS = {"base_url", "key_env", "discount", "timeout_seconds", "invoice_ids"}


def origin_of(project: Project, name: str) -> str:
    """A digest of a provider's settings, its files and the code that reads them."""
    provider = project.config.providers[name]
    settings = provider.model_dump(exclude=NOT_IN_BILLS, exclude_defaults=True)
    try:
        paths = find_files(project, provider.files)
    except Unreachable:  # no stored day has this origin, so each is due, and its pull says what is wrong
        return digest([settings, None])
    files = [(project.label(path), stamp(path, readers_digest())) for path in paths]
    return digest([settings, files])


@cache
def readers_digest() -> str:
    root = Path(connectors.__file__).parent
    return digest(
        [path.read_text(encoding="utf-8") for pattern in READERS for path in sorted(root.glob(pattern))]
    )


def account_of(provider: Provider) -> str | None:
    """A mark that changes with the address or the key. At 32 bits, it is far too short to give the key away."""
    if provider.files:
        return None
    if provider.type == "bedrock":  # AWS's keys are often temporary, so they say nothing
        identity = provider.aws_profile or os.environ.get("AWS_PROFILE", "default")
    else:
        service = import_module(f"tieout.connectors.providers.{provider.type}").SERVICE
        identity = os.environ.get(provider.key_env or service.key_env, "").strip()
    return hashlib.sha256(ascii((provider.base_url, identity)).encode()).hexdigest()[:8] if identity else None
