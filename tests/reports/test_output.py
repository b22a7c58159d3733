import csv
import io
import json
import tomllib
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tieout.cli.output import print_rows
from tieout.pipelines.reports.formats import to_json, write_csv
from tieout.pipelines.reports.queries import Rows
from tieout.schemas.wording import dollars, percent


@given(st.decimals(-(10**15), 10**15, places=12), st.text())
def test_json_keeps_every_digit_and_character(amount, text):
    written = to_json({"usd": amount, text + "!": [text]})
    assert written.isascii()
    assert json.loads(written, parse_float=Decimal) == {"usd": amount, text + "!": [text]}


def test_csv_disarms_formulas_and_leaves_negative_numbers_alone():
    file = io.StringIO()
    write_csv(Rows(["=a", "b"], [("=1+1", Decimal("-1.50")), (" @SUM(A1)", None), ('a,"b"', -2)]), file)
    assert list(csv.reader(io.StringIO(file.getvalue()))) == [
        ["'=a", "b"],
        ["'=1+1", "-1.5"],
        ["' @SUM(A1)", ""],
        ['a,"b"', "-2"],
    ]


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_no_format_passes_on_a_terminal_escape(form, capsys):
    print_rows(Rows(["task"], [("\x1b]0;title\x07[red]a\x9b\u202e",)]), form)
    printed = capsys.readouterr().out
    assert "[red]a" in printed
    assert printed.replace("\n", "").isprintable()


def test_small_amounts_and_shares_do_not_round_to_nothing():
    amounts = ["0", "0.11", "0.154", "0.00001234", "-1234.5"]
    assert [dollars(Decimal(usd)) for usd in amounts] == [
        "$0.00",
        "$0.11",
        "$0.154",
        "$0.0000123",
        "-$1,234.50",
    ]
    assert [percent(share) for share in (0, 0.0001, 0.9999, 1)] == ["0.0%", "<0.1%", ">99.9%", "100.0%"]


def test_the_version_is_the_packages(team):
    declared = tomllib.loads(Path(__file__).parents[2].joinpath("pyproject.toml").read_text())
    assert team.tieout("--version").out == f"tieout {declared['project']['version']}\n"
