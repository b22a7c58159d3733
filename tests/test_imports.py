"""The project's modules import one way, counting imports inside functions too."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "cli": {"pipelines", "connectors", "schemas", "tagging"},
    "pipelines": {"connectors", "schemas"},
    "connectors": {"schemas"},
    "schemas": set(),
    "tagging": set(),
    "sandbox": set(),
}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in MAY_IMPORT
    for path in (ROOT / package).rglob("*.py")
}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (each.name.removeprefix("tieout.") for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = path.relative_to(ROOT).parts[: -node.level] if node.level else ()
            source = ".".join(filter(None, [*base, node.module]))
            for each in node.names:
                inner = f"{source}.{each.name}".removeprefix("tieout.")
                yield inner if inner in MODULES else source.removeprefix("tieout.")


IMPORTS = {name: MODULES.keys() & imported_by(path) for name, path in MODULES.items()}


def test_no_modules_import_each_other_in_a_cycle():
    order = list(TopologicalSorter(IMPORTS).static_order())
    assert order.index("schemas.errors") < order.index("cli.main")


def test_no_sibling_packages_import_each_other_in_a_cycle():
    packages = defaultdict(set)
    for name, others in IMPORTS.items():
        ours, theirs = MODULES[name].parent, {MODULES[other].parent for other in others}
        packages[ours] |= {each for each in theirs - {ours} if each.parent == ours.parent}
    order = list(TopologicalSorter(packages).static_order())
    assert order.index(ROOT / "pipelines/savings") < order.index(ROOT / "pipelines/page")


def test_packages_import_only_those_below_them_and_only_the_demo_has_the_sandbox():
    exceptions = {
        (name, theirs)
        for name, others in IMPORTS.items()
        for ours in [name.partition(".")[0]]
        for theirs in {other.partition(".")[0] for other in others} - {ours} - MAY_IMPORT[ours]
    }
    assert exceptions == {("cli.demo", "sandbox")}
