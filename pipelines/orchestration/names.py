"""What tieout's assets, checks, job and tags are called in Dagster."""

from dataclasses import dataclass

import dagster as dg

LOCATION = "tieout.pipelines.definitions"  # the module that the UI loads, and files each run under

# What `tieout run` was asked for. Dagster's own range tags would turn every day of an interrupted run red.
FROM_TAG, TO_TAG, PROVIDERS_TAG = "tieout/from", "tieout/to", "tieout/providers"


@dataclass(frozen=True)
class Names:
    """A prefix keeps them apart from all else in a company's own deployment."""

    prefix: tuple[str, ...] = ()

    def word(self, name: str) -> str:
        """For a group, step, job or schedule, whose name has no parts and no hyphens."""
        return "_".join([*self.prefix, name]).replace("-", "_")

    def asset(self, *path: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, *path])

    def ledger(self, provider: str) -> dg.AssetKey:
        return self.asset(provider, "ledger")

    def coverage(self, provider: str) -> dg.AssetCheckKey:
        return dg.AssetCheckKey(self.ledger(provider), "covers_every_day")

    @property
    def logs(self) -> dg.AssetKey:
        return self.asset("logs")

    @property
    def warehouse(self) -> dg.AssetKey:
        return self.asset("warehouse")

    @property
    def adds_up(self) -> dg.AssetCheckKey:
        return dg.AssetCheckKey(self.warehouse, "adds_up")
