"""A fleet's work beside what its bills and logs say of it, so that mishaps can set the three apart."""

import json
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

from tieout.sandbox import console
from tieout.sandbox.fleet import LABELS, USAGE, Call, Fleet
from tieout.sandbox.prices import Discount

APP = "app"  # the source that the fleet itself writes
TRANSCRIPTS = "transcripts"  # the only source that is not in the native format
LogLine = dict[str, Any]


@dataclass
class Record:
    """One call: what happened, how it is billed, and its line in each source that has it."""

    call: Call
    lines: dict[str, LogLine]
    payer: Literal["bill", "later bill", "second account", "subscription"] = "bill"
    billed_after: timedelta = timedelta(0)

    @property
    def billed(self) -> Call:
        return replace(self.call, started_at=self.call.started_at + self.billed_after, ended_at=None)


@dataclass
class Records:
    fleet: Fleet
    discount: Discount
    calls: list[Record]
    stray_lines: list[LogLine] = field(default_factory=list)  # of no call that cost anything
    tags: dict[tuple[str, str | None], str] = field(default_factory=dict)  # tasks, by provider and key
    output_prices: dict[str, int] = field(default_factory=dict)  # that the config gives, by model
    downloads: set[str] = field(default_factory=set)  # if any, they stand in for Anthropic's API
    touched: set[str] = field(default_factory=set)  # tasks that a mishap gives a reason to doubt

    @classmethod
    def of(cls, fleet: Fleet, discount: Discount) -> "Records":
        calls = [Record(call, {APP: native_line(call)} if call.task_id else {}) for call in fleet.calls]
        return cls(fleet, discount, calls)

    def billed_fleet(self) -> Fleet:
        """What the providers have to show."""
        return replace(self.fleet, calls=[each.billed for each in self.calls if each.payer == "bill"])

    def true_totals(self) -> dict[str, Decimal]:
        """What each task's logged work cost, on whichever account, with its tool fees.

        Both accounts have the discount, and work under a subscription is worth its list price.
        A tag's task has what the bill shows on its key and no log names.
        """
        totals: dict[str, Decimal] = defaultdict(Decimal)
        for each in self.calls:
            call = each.call
            tag = self.tags.get((call.provider, call.api_key_id)) if each.payer == "bill" else None
            if task := call.task_id if each.lines else tag:
                totals[task] += call.usd(0 if each.payer == "subscription" else self.discount)
        for tool_call in self.fleet.tool_calls:
            totals[tool_call.task_id] += tool_call.fee_usd
        return {line["task_id"]: Decimal(0) for line in self.stray_lines} | totals

    def write_logs(self, folder: Path) -> list[str]:
        """Write a folder for each source. Returns their names."""
        replace(self.fleet, calls=()).write_logs(folder / APP / "tools-and-outcomes.jsonl")
        sources = defaultdict(list, {APP: list(self.stray_lines)})
        for each in self.calls:
            for source, line in each.lines.items():
                sources[source].append(line)
        for source, lines in sources.items():
            in_order = sorted(lines, key=lambda line: line["timestamp"].isoformat())
            text = "".join(json.dumps(line, default=lambda at: at.isoformat()) + "\n" for line in in_order)
            (folder / source).mkdir(exist_ok=True)
            (folder / source / "calls.jsonl").write_text(text, encoding="utf-8")
        return list(sources)

    def write_downloads(self, folder: Path) -> None:
        calls = [call for call in self.billed_fleet().calls if call.provider == "anthropic"]
        if "costs" in self.downloads:
            console.write_costs(folder / "costs.csv", calls, self.discount, "list prices" in self.downloads)
        if "tokens" in self.downloads:
            console.write_tokens(folder / "tokens.csv", calls)


def native_line(call: Call) -> LogLine:
    known = {name: value for name in (*LABELS, *USAGE) if (value := getattr(call, name)) is not None}
    return {"timestamp": call.started_at, **known}


def transcript_line(call: Call) -> LogLine:
    """As Claude Code writes a response, in a session that is named after the task."""
    usage = {
        "input_tokens": call.input_tokens,
        "cache_read_input_tokens": call.cache_read_tokens,
        "cache_creation_input_tokens": call.cache_write_tokens,
        "cache_creation": {
            "ephemeral_5m_input_tokens": call.cache_write_tokens - call.cache_write_1h_tokens,
            "ephemeral_1h_input_tokens": call.cache_write_1h_tokens,
        },
        "output_tokens": call.output_tokens,
        "server_tool_use": {"web_search_requests": call.web_search_requests},
        "service_tier": call.service_tier,
    }
    return {
        "type": "assistant",
        "timestamp": call.started_at,
        "sessionId": call.task_id,
        "requestId": call.request_id,
        "message": {"id": f"msg_{call.request_id}", "model": call.model, "role": "assistant", "usage": usage},
    }
