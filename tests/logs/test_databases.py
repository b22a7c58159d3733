"""Logs that are in a database."""

import random
import sys
from datetime import datetime

import pytest
from local_cluster import free_port
from logs.places import CALLS, COLUMNS, PASSWORD, SPEND_TABLE, as_lines, call, everything_in, run, tieout
from logs.servers import (
    PROMPT,
    SPEND_LOGS,
    Database,
    configure,
    read,
    spend_row,
    stored,
)
from scenario import DAY, MILLION, all_tables, query_warehouse, warehouse_in

from tieout.connectors.logs import databases
from tieout.pipelines.integrity import drop_damaged, mend_store
from tieout.schemas.errors import ConfigError, TieoutError
from tieout.schemas.project import load_project


def test_the_same_calls_give_the_same_tables_from_every_place(tmp_path, bucket, in_postgres, monkeypatch):
    in_sqlite = Database.in_sqlite(tmp_path / "spend.db")
    monkeypatch.setenv("SQLITE_URL", "sqlite:///../spend.db")
    sources = {
        "disk": 'format = "litellm"\npaths = ["../spend.jsonl"]',
        "bucket": f'format = "litellm"\npaths = ["{bucket.url}/spend.jsonl"]',
        "postgres": SPEND_TABLE,
        "sqlite": SPEND_TABLE.replace("LOGS_URL", "SQLITE_URL"),
    }
    for name, source in sources.items():
        configure(tmp_path / name, source + '\nlabels = { team = "request_tags[team:]" }')
    for database in (in_postgres, in_sqlite):
        database.run(SPEND_LOGS)
    first = [spend_row(1, "A", MILLION), spend_row(2, "B", MILLION // 2, "2026-12-09T10:00:00")]
    # One has the last time that was read, and one is over a week late.
    later = [spend_row(3, "B", MILLION // 4, "2026-12-09T10:00:00"), spend_row(4, "A", MILLION)]

    for new, rows in ((first, first), (later, first + later)):
        (tmp_path / "spend.jsonl").write_bytes(as_lines(rows))
        bucket.put("spend.jsonl", as_lines(rows))
        for database in (in_postgres, in_sqlite):
            database.insert('"LiteLLM_SpendLogs"', new)
        for name in sources:
            result = read(tmp_path / name)
            assert (result.new_lines, result.warnings, result.failures) == (2, [], {})
    for name in sources:
        assert not read(tmp_path / name).has_changed
        run(tmp_path / name)
        costs = query_warehouse(tmp_path / name, "select task_id, total_usd from task_costs order by 1")
        assert costs == [("A", 8), ("B", 3)]

    def tables(name):
        with warehouse_in(tmp_path / name) as warehouse:
            placed = ("source_file", "source_line", "log_source", "log_head", "group_id")
            figures = f"columns(lambda name: name not in {placed})"
            names = all_tables(tmp_path / name)
            return {
                table: warehouse.execute(f"select {figures} from {table} order by all").fetchall()
                for table in names
            }

    for name in sources:
        assert tables(name) == tables("disk")
        assert PASSWORD.encode() not in everything_in(tmp_path / name)


@pytest.mark.parametrize("key", ["id integer primary key", "id integer"])
def test_any_history_of_a_table_counts_each_row_once_as_it_last_was(tmp_path, database, key):
    chance, truth, present = random.Random(key), {}, []
    database.run(f"create table calls ({key}, {COLUMNS})")
    for night in range(5):
        # A change of settings has every row read again.
        configure(tmp_path, CALLS + '\nlabels = { row = "id" }' * (night >= (3 if "key" in key else 4)))
        # With no key, a row that goes as another of its time comes cannot be told from an update.
        if night % 2:
            for number in chance.sample(present, 4):
                database.run(f"delete from calls where id = {number}")
                present.remove(number)
        if not night % 2 or "key" in key:
            for number in chance.sample(present, min(3, len(present))):
                truth[number] = ("changed", tokens := 100 * night + number)
                moved = f", \"timestamp\" = '2026-12-0{chance.randint(1, 4)} 11:00:00'" * ("key" in key)
                database.run(
                    f"update calls set task_id = 'changed', input_tokens = {tokens}{moved} where id = {number}"
                )
            times = [None, *(f"2026-12-0{day} 09:30:00" for day in (1, 2, 3))]
            rows = [
                call("new", night + chance.randint(1, 2), chance.choice(times), id=len(truth) + n)
                for n in range(9)
            ]
            database.insert("calls", rows)
            truth |= {row["id"]: ("new", row["input_tokens"]) for row in rows}
            present += [row["id"] for row in rows]
        assert not read(tmp_path).failures
        assert stored(tmp_path) == sorted(truth.values())


def test_a_table_that_is_emptied_and_counts_anew_loses_nothing(tmp_path, in_sqlite, monkeypatch):
    in_sqlite.run(f"create table calls (id integer primary key, {COLUMNS})")
    in_sqlite.insert("calls", [call("A", 1)])
    configure(tmp_path, CALLS)
    read(tmp_path)
    in_sqlite.run("delete from calls")
    in_sqlite.insert("calls", [call("B", 2, f"{DAY} 10:00:00")])
    read(tmp_path)
    monkeypatch.setenv("RENAMED", in_sqlite.url)
    configure(tmp_path, CALLS.replace("LOGS_URL", "RENAMED"))
    read(tmp_path)
    assert stored(tmp_path) == [("A", 1), ("B", 2)]


def test_a_query_sums_whole_days_and_keeps_what_retention_took(tmp_path, database):
    database.run(f"create table calls ({COLUMNS})")
    query = (
        "select max(record.timestamp::timestamp) as timestamp, record.task_id::text as task_id, 'm' as model, "
        "sum(record.input_tokens::int) as input_tokens from records group by all"
    )
    configure(tmp_path, f'{CALLS}\nquery = "{query}"')
    for hour, tokens, expected in ((10, 1, [("A", 1)]), (11, 2, [("A", 3)])):
        database.insert("calls", [call("A", tokens, f"{DAY} {hour}:00:00")])
        assert not read(tmp_path).failures
        assert stored(tmp_path) == expected
    database.run("delete from calls where input_tokens = 1")
    database.insert("calls", [call("A", 4, f"{DAY} 12:00:00")])
    read(tmp_path)
    assert stored(tmp_path) == [("A", 3), ("A", 4)]


def test_a_read_that_breaks_off_or_is_not_saved_leaves_no_trace(tmp_path, in_postgres, monkeypatch):
    in_postgres.run(f"create table calls (id int primary key, {COLUMNS})")
    in_postgres.insert("calls", [call("A", 1, id=1)])
    configure(tmp_path, CALLS)
    read(tmp_path)
    in_postgres.run("update calls set input_tokens = 2")
    in_postgres.insert("calls", [call("B", 3, f"2026-12-0{day} 09:00:00", id=day) for day in (2, 3, 4)])
    rows = databases.Postgres.rows

    def cut_off(table, days):
        for number, row in enumerate(rows(table, days)):
            if number == 2:
                in_postgres.run(f"select pg_terminate_backend({table.connection.get_backend_pid()}, 5000)")
            yield row

    with monkeypatch.context() as patch:
        patch.setattr(databases, "BATCH_ROWS", 1)
        patch.setattr(databases.Postgres, "rows", cut_off)
        assert list(read(tmp_path).failures.values()) == [
            "Cannot read LOGS_URL:calls: the connection was lost."
        ]
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("tieout.pipelines.store.logs.save_manifest", lambda *_: sys.exit())
        read(tmp_path)
    assert stored(tmp_path) == [("A", 1)]
    assert read(tmp_path).warnings == ["LOGS_URL:calls was updated. Stored lines replaced: 1 row."]
    assert stored(tmp_path) == [("A", 2), *[("B", 3)] * 3]


def test_damage_is_mended_from_the_table_but_not_while_it_is_unreachable(tmp_path, in_sqlite, monkeypatch):
    in_sqlite.run(f"create table calls ({COLUMNS})")
    in_sqlite.insert("calls", [call("A", 1), call("A", 1)])
    configure(tmp_path, CALLS)
    read(tmp_path)
    project, store = load_project(tmp_path / "tieout.toml"), tmp_path / "data" / "store"
    for path in [*store.glob("logs/*/*.parquet"), *store.glob("logs/rows/*")]:
        path.write_bytes(b"decayed")
    with monkeypatch.context() as patch, pytest.raises(TieoutError, match="LOGS_URL is not set"):
        patch.delenv("LOGS_URL")
        mend_store(project, store, lambda *_: {})
    assert "were read again" in mend_store(project, store, lambda *_: {})[0]
    assert stored(tmp_path) == [("A", 1), ("A", 1)]


@pytest.mark.parametrize("damaged", ["rows/*", "*/*"])
def test_accepting_the_loss_frees_a_day_that_has_lost_its_hashes_and_some_rows(tmp_path, in_sqlite, damaged):
    in_sqlite.run(f"create table calls ({COLUMNS})")
    in_sqlite.insert("calls", [call("A", 1), call("B", 2)])
    configure(tmp_path, CALLS)
    read(tmp_path)
    for path in tmp_path.glob(f"data/store/logs/{damaged}"):
        path.write_bytes(b"decayed")
    in_sqlite.run("delete from calls where task_id = 'A'")
    if damaged == "rows/*":  # damaged lines stop the whole run
        assert "--accept-loss" in str(read(tmp_path).failures)
    assert "Rows lost: at least 1." in drop_damaged(load_project(tmp_path / "tieout.toml"))[-1]
    in_sqlite.insert("calls", [call("C", 3)])
    assert not read(tmp_path).failures
    assert stored(tmp_path) == [("B", 2), ("C", 3)]


def test_odd_names_stay_names_and_each_kind_of_time_is_the_same_instant(tmp_path, in_postgres):
    table = '"Odd Schema"."a""b%s; drop table x; --"'
    in_postgres.run(
        f"alter database {in_postgres.url.rpartition('/')[2]} set timezone = 'Asia/Tokyo'",
        'create schema "Odd Schema"',
        f'create table {table} ("it\'s %" timestamptz, task_id text, model text, usage json)',
        f"""insert into {table} values ('2026-12-01 23:30+00', 'zoned', 'm', '{{\n"input_tokens": 7}}')""",
        "create view local as select timestamp '2026-12-01 15:30' as timestamp, 'local' task_id, 7.0 input_tokens",
        "create view unix as select 1796167800000 as timestamp, 'unix' as task_id, 7 as input_tokens",
    )
    configure(
        tmp_path,
        """url_env = "LOGS_URL"\ntable = 'Odd Schema.a"b%s; drop table x; --'\nfields = { timestamp = "it's %" }""",
        """url_env = "LOGS_URL"\ntable = 'public."local"'\ntimezone = "America/Los_Angeles" """,
        'url_env = "LOGS_URL"\ntable = "unix"',
    )
    assert not read(tmp_path).failures
    instant = datetime.fromisoformat("2026-12-01 23:30")
    assert stored(tmp_path, "task_id, timestamp, input_tokens") == [
        (t, instant, 7) for t in ("local", "unix", "zoned")
    ]


def test_prompts_stay_in_the_database_and_the_connection_cannot_write(tmp_path, in_postgres, monkeypatch):
    in_postgres.run(SPEND_LOGS)
    in_postgres.insert('"LiteLLM_SpendLogs"', [spend_row(1, "A", 5)])
    configure(tmp_path, SPEND_TABLE)
    project = load_project(tmp_path / "tieout.toml")
    with (
        pytest.raises(TieoutError) as refusal,
        databases.open_table(project, project.config.logs[0]) as table,
    ):
        [row] = table.rows(table.stamps())
        table.ask('delete from "LiteLLM_SpendLogs" returning 1')
    assert "ReadOnlySqlTransaction" in str(refusal.value)
    assert PROMPT not in row.line and "standard" in row.line

    allowed = ", ".join(f'"{name}"' for name in table.columns if name not in ("messages", "response"))
    in_postgres.run(
        "create user reader password 'x'", f'grant select ({allowed}) on "LiteLLM_SpendLogs" to reader'
    )
    monkeypatch.setenv("LOGS_URL", in_postgres.url.replace(f"tieout:{PASSWORD}", "reader:x"))
    assert not read(tmp_path).failures
    assert stored(tmp_path) == [("A", 5)]


def test_litellm_on_postgres_takes_three_commands(tmp_path, in_postgres, monkeypatch):
    in_postgres.run(SPEND_LOGS)
    in_postgres.insert('"LiteLLM_SpendLogs"', [spend_row(1, "T-1", 3 * MILLION)])
    monkeypatch.setenv("DATABASE_URL", f"{in_postgres.url}?schema=public&connection_limit=10&pool_timeout=60")
    monkeypatch.chdir(tmp_path)
    results = [
        tieout("init", "--table", "LiteLLM_SpendLogs"),
        tieout("run"),
        tieout("report"),
        tieout("doctor"),
    ]
    assert [error for error, _ in results] == [None] * 4
    assert "T-1" in results[2][1] and "$12.00" in results[2][1]
    assert "1 call line" in results[3][1]
    assert PASSWORD.encode() not in everything_in(tmp_path)


def test_each_failure_of_a_database_is_named_without_its_address(tmp_path, in_postgres, monkeypatch):
    url = in_postgres.url
    (tmp_path / "text.db").write_text("not a database, though long enough to be taken for one")
    causes = {
        "": "the variable URL_0 is not set",
        url.replace(PASSWORD, "wrong"): "the credentials were refused",
        f"{url}x": "there is no such database",
        url: "there is no such table. Capitals count",
        f"{url}?{PASSWORD}=1": "its address is not valid",
        f"postgres://u:{PASSWORD}@127.0.0.1:{free_port()}/d": "the server cannot be reached",
        f"mysql://u:{PASSWORD}@127.0.0.1/d": "URL_6 has to begin with postgresql:// or sqlite:///",
        "sqlite:///absent.db": "there is no such database",
        "sqlite:///text.db": "the file is not a sound SQLite database",
    }
    for number, address in enumerate(causes):
        monkeypatch.setenv(f"URL_{number}", address)
    configure(tmp_path, *(f'url_env = "URL_{number}"\ntable = "calls"' for number in range(len(causes))))
    assert list(read(tmp_path).failures.values()) == [
        f"Cannot read URL_{number}:calls: {cause}." for number, cause in enumerate(causes.values())
    ]
    assert not (tmp_path / "absent.db").exists()


@pytest.mark.parametrize(
    "source",
    [
        f'url_env = "postgres://u:{PASSWORD}@127.0.0.1/d"\ntable = "calls"',
        f'paths = ["s3://key:{PASSWORD}@bucket/*"]',
        f'paths = ["az://logs/a.jsonl?sv=1&sig={PASSWORD}"]',
        'table = "calls"',
        f'{CALLS}\npaths = ["*"]',
        f"{CALLS}\n[[logs]]\n{CALLS}",
    ],
)
def test_a_config_holds_one_place_for_each_source_and_no_key(tmp_path, source):
    configure(tmp_path, source)
    with pytest.raises(ConfigError) as refusal:
        read(tmp_path)
    assert PASSWORD not in str(refusal.value)
