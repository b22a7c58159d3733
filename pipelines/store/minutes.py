"""Which bills need their usage by the minute: those of days on which steps were logged with no token counts."""

from datetime import date
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tieout.connectors.sql import SqlFolder
from tieout.pipelines.database import working_connection
from tieout.pipelines.store.layout import digest, scratch_folder, write_atomically
from tieout.pipelines.store.lines import view_lines
from tieout.pipelines.store.manifest import load_manifest
from tieout.pipelines.store.sources import amendments, sources_with_constants

SQL = SqlFolder(__file__)
Step = tuple[date, str | None, str | None]  # a bill's day, and the provider and model as logged
STEPS_BY_FILE = TypeAdapter(dict[str, list[Step]])


def uncounted_steps(store: Path) -> set[Step]:
    """A stored file never changes, so it is searched once and the answer is kept."""
    cache = store / "logs" / "uncounted.json"
    with scratch_folder(store, "logs") as scratch:
        try:
            known = STEPS_BY_FILE.validate_json(cache.read_bytes())
        except (FileNotFoundError, ValidationError):
            known = {}
        manifest = load_manifest(store)
        settings = digest(
            [amendments(manifest), {each.name: each.set for each in sources_with_constants(manifest)}]
        )
        keys = {name: f"{name} {settings}" for name in manifest.stored_names("work")}
        if new := [name for name in keys if keys[name] not in known]:
            with working_connection(scratch) as connection:
                view_lines(connection, store, manifest, new)
                if SQL.run(connection, "has_uncounted").fetchall():
                    for name in new:
                        view_lines(connection, store, manifest, [name])
                        known[keys[name]] = SQL.run(connection, "uncounted").fetchall()
                else:
                    known |= {keys[name]: [] for name in new}
            write_atomically(cache, STEPS_BY_FILE.dump_json({key: known[key] for key in keys.values()}))
        return {step for key in keys.values() for step in known[key]}
