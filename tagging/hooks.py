"""Wrapping other libraries' methods."""

import sys
from collections.abc import Callable
from functools import wraps
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Hook = Callable[..., Any]
Patch = Callable[[ModuleType], None]


def wrap(owner: type, name: str, hook: Hook) -> None:
    """Send each call of a method to `hook(method, self, ...)`. Doing so again changes nothing."""
    method = getattr(owner, name)
    if getattr(method, "tieout_hook", None) is hook:
        return

    @wraps(method)
    def hooked(*args: Any, **kwargs: Any) -> Any:
        return hook(method, *args, **kwargs)

    vars(hooked)["tieout_hook"] = hook
    setattr(owner, name, hooked)


def patch_modules(patch_for: Callable[[str], Patch | None]) -> None:
    """Patch modules by name, now or when they are imported. Importing them here would be slow, and would break
    programs that first alias one to another."""
    sys.meta_path.insert(0, PatchOnImport(patch_for))
    for name, module in sys.modules.copy().items():
        if module and (patch := patch_for(name)):
            patch(module)


class PatchOnImport:
    def __init__(self, patch_for: Callable[[str], Patch | None]) -> None:
        self.patch_for = patch_for

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not (patch := self.patch_for(name)):
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if spec.loader:
                    spec.loader = PatchingLoader(spec, patch)  # type: ignore[assignment]
                return spec
        return None


class PatchingLoader:
    def __init__(self, spec: ModuleSpec, patch: Patch) -> None:
        self.spec, self.patch = spec, patch
        self.loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self.spec.loader = self.loader
        self.loader.exec_module(module)
        self.patch(module)
