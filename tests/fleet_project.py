"""A project that reconciles a sandbox's fleet, through the real pipeline and over HTTP."""

import os
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from unittest.mock import patch

from scenario import query_warehouse

from tieout.pipelines.refresh import due_days, refresh
from tieout.sandbox.focus import CLOUDS
from tieout.sandbox.records import TRANSCRIPTS
from tieout.schemas.project import load_project


class FleetProject:
    """Writes the config, and the logs with any options of `Fleet.write_logs`.

    `provider`, `source` and `extra` are more TOML: for each provider, for the logs, and at the end.
    """

    def __init__(
        self, folder, sandbox, *, api="analytics", start=None, provider="", source="", extra="", **logs
    ):
        self.folder = folder
        self.sandbox = sandbox
        self.config = folder / "tieout.toml"
        self.log = folder / "logs" / "fleet.jsonl"
        fleet = sandbox.fleet
        self.lost_calls = fleet.write_logs(self.log, **logs)
        days = [call.started_at.date() for call in fleet.calls] + [charge.day for charge in fleet.charges]
        sections = [
            f'[providers.{name}]\nbase_url = "{sandbox.base_url}"\n{provider}\n'
            + (f'type = "focus"\nfiles = ["bills/{name}/*"]\n' if name in CLOUDS else "")
            + (f'api = "{api}"\n' if name == "anthropic" else "")
            for name in sorted({each.provider for each in (*fleet.calls, *fleet.charges)})
        ]
        self.config.write_text(
            f'start = {start or min(days)}\n{"".join(sections)}[[logs]]\npaths = ["logs/*"]\n{source}\n{extra}\n'
        )

    def run(self, days=None):
        """Pull what is due by the sandbox's clock, or these days of each provider."""
        project = load_project(self.config)
        now = self.sandbox.now or datetime.now(UTC)
        asked = due_days(project, now) if days is None else dict.fromkeys(project.config.providers, days)
        with patch.dict(os.environ, self.sandbox.env):
            return refresh(project, asked, now, lambda _: None)

    def rows(self, query):
        return query_warehouse(self.folder, query)

    def unattributed_usd(self):
        return self.rows("select sum(unattributed_usd) from daily_reconciliation")[0][0]

    def misplaced_share(self):
        """The sum over tasks of |reconciled - true|, as a share of their true total."""
        true = self.sandbox.fleet.true_costs(self.sandbox.discount)
        found = dict(self.rows("select task_id, reconciled_usd from task_costs"))
        errors = (abs((found.get(task) or 0) - true.get(task, 0)) for task in true.keys() | found.keys())
        return sum(errors, Decimal(0)) / sum(true.values())


class MishapProject(FleetProject):
    """Writes the logs, downloads and config of a fleet's `Records`. `provider` is more TOML for each provider."""

    def __init__(self, folder, sandbox, records, provider=""):
        self.folder = folder
        self.sandbox = sandbox
        self.config = folder / "tieout.toml"
        records.write_downloads(folder / "bills")
        calls = records.fleet.calls
        # West of Greenwich, local times begin on the day before.
        sections = [f"start = {min(call.started_at for call in calls).date() - timedelta(days=1)}"]
        for name in sorted({call.provider for call in calls}):
            files = 'files = ["bills/*"]' if name == "anthropic" and records.downloads else ""
            sections.append(f'[providers.{name}]\nbase_url = "{sandbox.base_url}"\n{files}\n{provider}')
        for source in records.write_logs(folder / "logs"):
            format = "claude-code" if source == TRANSCRIPTS else "native"
            sections.append(f'[[logs]]\npaths = ["logs/{source}/*"]\nformat = "{format}"')
        for (name, key), task in records.tags.items():
            sections.append(f'[[tags]]\nprovider = "{name}"\napi_key_id = "{key}"\ntask_id = "{task}"')
        for model, price in records.output_prices.items():
            sections.append(f'[[prices]]\nmodel = "{model}"\noutput = {price}')
        self.config.write_text("\n".join(sections) + "\n")
