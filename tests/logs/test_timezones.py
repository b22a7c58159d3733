"""A source's `timezone` is the clock of its timestamps that have no offset."""

import json

import duckdb
import pytest
from pydantic import ValidationError

from tieout.connectors.logs.files import Block, line_stream, split_lines
from tieout.connectors.logs.parsing import parse_lines
from tieout.schemas.config.logs import LogSource

from .lines import NOON, claude, codex_count, langfuse, litellm


def read_times(lines, **settings):
    content = "".join(json.dumps(line) + "\n" for line in lines).encode()
    with duckdb.connect() as connection:
        connection.execute("set timezone = 'UTC'")
        parse_lines(
            connection,
            LogSource(paths="x", **settings),
            line_stream([Block(1, "", "x", 1, split_lines(content))]),
        )
        times = connection.execute("select timestamp::varchar from new_lines order by source_line")
        return [time for (time,) in times.fetchall()]


@pytest.mark.parametrize(
    ("zone", "winter", "summer"),
    [
        ("America/Los_Angeles", "2026-12-02 02:00:00", "2026-07-02 01:00:00"),
        ("-08:00", "2026-12-02 02:00:00", "2026-07-02 02:00:00"),
        ("-03:30", "2026-12-01 21:30:00", "2026-07-01 21:30:00"),
        ("+05:45", "2026-12-01 12:15:00", "2026-07-01 12:15:00"),
        (None, "2026-12-01 18:00:00", "2026-07-01 18:00:00"),
    ],
)
def test_only_times_with_no_offset_are_local(zone, winter, summer):
    noons = ["2026-12-01T12:00:00Z", "2026-12-01T07:00:00-05:00", "2026-12-01 12:00:00 UTC", NOON]
    times = ["2026-12-01T18:00:00", "2026-07-01 18:00:00.000", *noons, "2026-13-45T18:00:00"]
    lines = [{"timestamp": time, "input_tokens": 1} for time in times]
    settings = {"timezone": zone} if zone else {}
    assert read_times(lines, **settings) == [winter, summer, *["2026-12-01 12:00:00"] * 4, None]


def test_the_hour_that_comes_twice_is_the_second():
    line = {"timestamp": "2026-11-01T01:30:00", "input_tokens": 1}
    assert read_times([line], timezone="America/Los_Angeles") == ["2026-11-01 09:30:00"]


def test_every_format_that_writes_times_as_text():
    local = "2026-12-01T21:00:00"
    lines = {
        "claude-code": claude("msg_1", 1, timestamp=local),
        "codex": codex_count(7, 7) | {"timestamp": local},
        "litellm": litellm("a", 1, startTime=local),
        "langfuse": langfuse("a", {"input": 1}, start_time=local),
    }
    for format, line in lines.items():
        assert read_times([line], format=format, timezone="Asia/Tokyo") == ["2026-12-01 12:00:00"]


@pytest.mark.parametrize("zone", ["Pacific", "-8", "+25:00", "localtime", "../UTC"])
def test_an_unknown_zone_is_refused(zone):
    with pytest.raises(ValidationError, match="IANA name"):
        LogSource(paths="x", timezone=zone)
