"""One rule for CSV, seen through its three uses: a console's download, a large export and a log."""

import io
import json

import pytest

from tieout.connectors.bill_files.sheets import UnreadableFile, read_sheet
from tieout.connectors.bill_files.tables import Layout, database, load
from tieout.connectors.logs.csv_lines import RAGGED, as_json_lines
from tieout.connectors.logs.files import LogReader

COLUMNS = ("generation_id", "api_key_name", "cost_total")
HEADER = ",".join(COLUMNS) + "\n"
CLEAN = HEADER + "a,nightly,1\nb,,2\n"
LAYOUT = Layout(COLUMNS[:1], COLUMNS[:1], COLUMNS[:2], {"count": COLUMNS[2:]})


def as_download(path):
    sheet = read_sheet(path, "a.csv", COLUMNS[:1])
    return list(zip(*map(sheet.texts, COLUMNS), strict=True))


def as_export(path):
    with database() as connection:
        load(connection, path, "a.csv", LAYOUT, "openrouter_load", file="a.csv")
        return connection.sql(
            "select generation_id, api_key_name, cost_total::varchar from requests"
        ).fetchall()


def as_log(path):
    with LogReader(path) as reader:
        lines = [line.rstrip("\n") for _, block in reader.blocks() for line in block.to_pylist()]
    if RAGGED in lines:
        raise OSError(f"line {lines.index(RAGGED) + 1}: the line does not split")
    return [tuple(json.loads(line)[name] for name in COLUMNS) for line in lines if line]


def saved(folder, text):
    (folder / "a.csv").write_bytes(text.encode())
    return folder / "a.csv"


each_use = pytest.mark.parametrize("use", [as_download, as_export, as_log])

SAME_ROWS = {
    **{f"separated by {each!r}": CLEAN.replace(",", each) for each in ",;\t|"},
    **{
        f"blank as {each!r}": CLEAN.replace(",,", f",{each},") for each in ("--", "NULL", "null", " \t", '""')
    },
    "titles": '\ufeffsep=,\n"Costs, December",,\n# by key, by day\n\n' + CLEAN,
    "a quoted header": CLEAN.replace(HEADER, '"Generation ID",API key name,cost_total\n'),
    "blank rows": CLEAN.replace("\n", "\n\n \n,\n,,,,\n--,,NULL\n"),
    "mixed line endings": HEADER + "a,nightly,1\r\nb,,2\r",
    "padding": HEADER + 'a , "nightly",\t1\nb,,2',
    "empty cells past the last column": HEADER + "a,nightly,1,,\nb,,2, \n",
}


@each_use
@pytest.mark.parametrize("form", SAME_ROWS)
def test_every_use_reads_the_same_rows(tmp_path, use, form):
    assert use(saved(tmp_path, SAME_ROWS[form])) == [("a", "nightly", "1"), ("b", None, "2")]


ABOVE_LINE_6 = "Title\n" + HEADER + 'a,"two\nlines",1\n\n'


@each_use
@pytest.mark.parametrize("row", ["b,2", "b,key,2,more", 'b,"key,2', 'b,"key"s,2'])
def test_every_use_names_the_line_of_an_uneven_row(tmp_path, use, row):
    with pytest.raises((UnreadableFile, OSError), match="line 6: the line does not split"):
        use(saved(tmp_path, f"{ABOVE_LINE_6}{row}\nc,key,3\n"))


@each_use
def test_every_use_refuses_a_file_with_no_header(tmp_path, use):
    with pytest.raises((UnreadableFile, OSError), match="has no header"):
        use(saved(tmp_path, "a\nb\n"))


def test_a_bad_cell_in_an_export_is_named_by_its_line_and_not_its_row(tmp_path):
    with pytest.raises(UnreadableFile, match="line 6: cost_total 'lots' is not a count"):
        as_export(saved(tmp_path, ABOVE_LINE_6 + "b,key,lots\n"))


def test_a_log_becomes_the_very_lines_whose_checksum_the_first_release_stored():
    sheet = 'Title\r\nTask ID;note\r\n7;"é\r\nb"\r\n;\r\n8; \r\n9\r\n\r\nNULL;--\r\n1;a;null\r\n'
    assert as_json_lines(io.BytesIO(sheet.encode()))[0] == (
        b'\n\n{"task_id": "7", "note": "\\u00e9\\nb", "Task ID": "7"}\n\n\n'
        b'{"task_id": "8", "note": null, "Task ID": "8"}\n\0ragged\n\n'
        b'{"task_id": "NULL", "note": "--", "Task ID": "NULL"}\n\0ragged\n'
    )


@each_use
@pytest.mark.parametrize("between", ["", "c,key,3\n\n"])
def test_two_stray_quotes_that_pair_up_do_not_make_one_cell_of_rows(tmp_path, use, between):
    with pytest.raises((UnreadableFile, OSError), match="line 6: the line does not split"):
        use(saved(tmp_path, f'{ABOVE_LINE_6}b,"key,2\n{between}d,key",4\n'))


@each_use
def test_a_quoted_separator_does_not_hide_two_stray_quotes(tmp_path, use):
    with pytest.raises((UnreadableFile, OSError), match="line 2: the line does not split"):
        use(saved(tmp_path, HEADER + '"a,b","key,2\nd,key",4\n'))


def test_rows_between_stray_quotes_are_each_rejected_and_keep_their_checksum():
    written, meant = as_json_lines(io.BytesIO(b'a,b\n1,"x\n2,y"\n3,z\n'))
    assert written == b'\n{"a": "1", "b": "x\\n2,y"}\n\n{"a": "3", "b": "z"}\n'
    assert meant == [b"\n", b"\0ragged\n", b"\0ragged\n", b'{"a": "3", "b": "z"}\n']
