"""Ordinary ways in which logs and bills come to disagree. The config mentions none of them.

A mishap changes the records of one provider's calls, and returns the tasks that it touches.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from random import Random

from tieout.sandbox.fleet import FLEET_KEY, LABELS, Fleet, midnight
from tieout.sandbox.prices import Discount
from tieout.sandbox.records import APP, TRANSCRIPTS, Record, Records, native_line, transcript_line

TAGGED_KEY = "key_evals"
EVERY_DOWNLOAD = ("costs", "list prices", "tokens")


@dataclass(frozen=True)
class Scene:
    """Where a mishap happens."""

    records: Records
    provider: str
    random: Random

    @property
    def calls(self) -> list[Record]:
        return [each for each in self.records.calls if each.call.provider == self.provider]

    @property
    def logged(self) -> list[Record]:
        """The calls that are in the fleet's own log."""
        return [each for each in self.calls if APP in each.lines]

    @property
    def unlogged(self) -> list[Record]:
        return [each for each in self.calls if each.call.task_id is None]

    def some(self, share: float) -> list[Record]:
        """The logged calls of a share of the tasks."""
        tasks = sorted(tasks_of(self.logged))
        chosen = set(self.random.sample(tasks, max(1, round(share * len(tasks)))))
        return [each for each in self.logged if each.call.task_id in chosen]


def tasks_of(calls: Iterable[Record]) -> set[str]:
    return {each.call.task_id for each in calls if each.call.task_id}


def subscription(scene: Scene) -> set[str]:
    calls = scene.some(0.3)
    for each in calls:
        each.payer, each.lines = "subscription", {TRANSCRIPTS: transcript_line(each.call)}
    return tasks_of(calls)


def second_account(scene: Scene) -> set[str]:
    calls = scene.some(0.3)
    for each in calls:
        each.payer, each.lines = "second account", {"other-team": each.lines[APP]}
    return tasks_of(calls)


def mixed_accounts(scene: Scene) -> set[str]:
    """Nothing tells the accounts apart, so every task that shares a day and a model with the second is touched."""
    calls = scene.some(0.3)
    for each in calls:
        each.payer = "second account"
    shared = {(each.call.started_at.date(), each.call.model) for each in calls}
    return tasks_of(each for each in scene.calls if (each.call.started_at.date(), each.call.model) in shared)


def late_batches(scene: Scene) -> set[str]:
    calls = scene.some(0.3)
    for each in calls:
        each.call = replace(each.call, service_tier="batch")
        each.lines[APP]["service_tier"] = "batch"
        each.billed_after = timedelta(days=1)
    return tasks_of(calls)


def tagged_key(scene: Scene, is_named: bool) -> set[str]:
    """Some tasks use a key that is tagged as another's, as does half of the unlogged traffic."""
    task = scene.records.tags[scene.provider, TAGGED_KEY] = f"{scene.provider}-evals"
    calls = [each for each in scene.some(0.3) if each.payer == "bill"]
    for each in calls + scene.unlogged[: len(scene.unlogged) // 2]:
        each.call = replace(each.call, api_key_id=TAGGED_KEY)
    if is_named:
        for each in calls:
            each.lines[APP]["api_key_id"] = TAGGED_KEY
    return tasks_of(calls) | {task}


def midday_download(scene: Scene) -> set[str]:
    last_day = max(each.call.started_at for each in scene.calls).date()
    taken_at = midnight(last_day) + timedelta(hours=scene.random.uniform(11, 16))
    calls = [each for each in scene.calls if each.payer == "bill" and each.billed.started_at >= taken_at]
    for each in calls:
        each.payer = "later bill"
    scene.records.downloads = set(EVERY_DOWNLOAD)
    return tasks_of(calls)


def no_units(scene: Scene) -> set[str]:
    scene.records.downloads = {"costs"}
    return tasks_of(scene.calls)


def stale_price(scene: Scene) -> set[str]:
    """A cost file alone, whose list amounts are right, and a config whose price is half as much again."""
    scene.records.downloads = {"costs", "list prices"}
    scene.records.output_prices["claude-opus-5-5"] = 30
    return tasks_of(each for each in scene.calls if each.call.model == "claude-opus-5-5")


def copied_calls(scene: Scene) -> set[str]:
    """A gateway logs the calls again as they end, under ids of its own."""
    calls = scene.some(0.5)
    for each in calls:
        own = {"timestamp": each.call.ended_at, "request_id": f"gw-{scene.random.getrandbits(64):016x}"}
        each.lines["gateway"] = native_line(each.call) | own
    return tasks_of(calls)


def colliding_ids(scene: Scene) -> set[str]:
    """The app numbers each task's requests from one."""
    counts: Counter[str | None] = Counter()
    for each in scene.logged:
        counts[each.call.task_id] += 1
        each.lines[APP]["request_id"] = f"req-{counts[each.call.task_id]}"
    return tasks_of(scene.logged)


def doubled_cache(scene: Scene) -> set[str]:
    """Cached tokens are logged as input too."""
    for each in scene.logged:
        each.lines[APP]["input_tokens"] += each.call.cache_read_tokens
    return tasks_of(scene.logged)


def local_times(scene: Scene) -> set[str]:
    offset = timedelta(hours=scene.random.choice([-8, -5, 2, 9]))
    for each in scene.logged:
        each.lines[APP]["timestamp"] = (each.call.started_at + offset).replace(tzinfo=None)
    return tasks_of(scene.logged)


def stray_lines(scene: Scene) -> set[str]:
    """Tasks that were only queued, and runs of three failed calls, in new tasks and in others. All were free."""
    lines = []
    for number, each in enumerate(scene.random.sample(scene.logged, 9)):
        call = each.call
        at = midnight(call.started_at.date()) + timedelta(hours=scene.random.uniform(9, 18))
        new_task = f"{scene.provider}-stray-{number}"
        if number < 3:
            lines.append({"timestamp": at, "task_id": new_task, "action": "queued"})
            continue
        task, at = (new_task, at) if number < 6 else (str(call.task_id), call.started_at)
        failed = {"task_id": task, "provider": call.provider, "model": call.model, "error": "api_error"}
        lines += [{"timestamp": at - timedelta(seconds=wait), **failed} for wait in (7, 3, 1)]
    scene.records.stray_lines += lines
    if scene.provider == "anthropic" and not scene.records.downloads:
        # They can take most from a bill by the day.
        scene.records.downloads = set(EVERY_DOWNLOAD)
    return {str(line["task_id"]) for line in lines}


def shared_key_timestamps(scene: Scene) -> set[str]:
    """The log has no counts, and others make a call a minute, at random, on the fleet's own key."""
    billed = [each.billed for each in scene.calls if each.payer == "bill"]
    at, until = min(call.started_at for call in billed), max(call.started_at for call in billed)
    while (at := at + timedelta(minutes=scene.random.expovariate(1))) < until:
        like = scene.random.choice(billed)
        call = replace(like, task_id=None, request_id=None, api_key_id=FLEET_KEY, started_at=at)
        scene.records.calls.append(Record(call, {}))
    for each in scene.logged:
        kept = {name: value for name, value in each.lines[APP].items() if name in ("timestamp", *LABELS)}
        each.lines[APP] = kept | {"action": "llm_call"}
    return tasks_of(scene.logged)


def lost_lines(scene: Scene) -> set[str]:
    """A line that is in no log is no part of a task's truth, and no reason to doubt the rest."""
    for each in scene.random.sample(scene.logged, len(scene.logged) // 10):
        del each.lines[APP]
    return set()


# In the order that they apply: to the work, then to the bills, then to the logs.
MISHAPS: dict[str, Callable[[Scene], set[str]]] = {
    "subscription": subscription,
    "second-account": second_account,
    "mixed-accounts": mixed_accounts,
    "late-batches": late_batches,
    "tagged-key": partial(tagged_key, is_named=True),
    "unnamed-tagged-key": partial(tagged_key, is_named=False),
    "midday-download": midday_download,
    "no-units": no_units,
    "stale-price": stale_price,
    "copied-calls": copied_calls,
    "colliding-ids": colliding_ids,
    "doubled-cache": doubled_cache,
    "local-times": local_times,
    "stray-lines": stray_lines,
    "shared-key-timestamps": shared_key_timestamps,
    "lost-lines": lost_lines,
}
ANTHROPIC_ONLY = {"subscription", "midday-download", "no-units", "stale-price"}


def suffer(fleet: Fleet, discount: Discount, mishaps: Mapping[str, str], seed: int) -> Records:
    """The fleet's records after some mishaps, each named with the provider that it strikes."""
    records = Records.of(fleet, discount)
    for name in sorted(mishaps, key=list(MISHAPS).index):
        if name in ANTHROPIC_ONLY and mishaps[name] != "anthropic":
            raise ValueError(f"The mishap {name} can only strike anthropic.")
        records.touched |= MISHAPS[name](Scene(records, mishaps[name], Random(f"{seed} {name}")))
    return records
