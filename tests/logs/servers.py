"""Postgres, SQLite and an S3 server on loopback, for projects that read from them."""

import json
import sqlite3
from contextlib import closing

import psycopg2
from scenario import DAY, OPUS

from tieout.pipelines.database import working_connection
from tieout.pipelines.integrity import mend_store
from tieout.pipelines.store.lines import view_lines
from tieout.pipelines.store.logs import read_logs
from tieout.pipelines.store.manifest import load_manifest
from tieout.pipelines.store.versions import open_store
from tieout.schemas.project import load_project

PROMPT = "the merger closes on Friday"
# The columns of LiteLLM's schema.prisma that matter here, in the types that Prisma gives them.
SPEND_LOGS = """create table "LiteLLM_SpendLogs" (
    request_id text primary key, call_type text, api_key text, spend double precision, prompt_tokens integer,
    completion_tokens integer, "startTime" timestamp(3), model text, custom_llm_provider text, metadata jsonb,
    cache_hit text, request_tags jsonb, end_user text, messages jsonb, response jsonb, session_id text, status text
)"""


def spend_row(number, task, tokens, time=f"{DAY}T09:30:00"):
    return {
        "request_id": f"msg_{number:024}",
        "call_type": "acompletion",
        "spend": 0.5,
        "prompt_tokens": tokens,
        "completion_tokens": 0,
        "startTime": time,
        "model": OPUS,
        "custom_llm_provider": "anthropic",
        "metadata": {"spend_logs_metadata": {"task_id": task}},
        "request_tags": ["team:search"],
        "messages": [{"content": PROMPT}],
        "response": {"content": PROMPT, "service_tier": "standard"},
        "status": "success",
    }


def administer(server, *statements):
    with closing(psycopg2.connect(server)) as connection:
        connection.autocommit = True
        for statement in statements:
            connection.cursor().execute(statement)


class Database:
    def __init__(self, url, connect, mark):
        self.url, self.connect, self.mark = url, connect, mark

    @classmethod
    def in_postgres(cls, url):
        administer(
            url,
            "drop schema public cascade",
            "create schema public",
            "grant usage on schema public to public",
        )
        return cls(url, lambda: psycopg2.connect(url), "%s")

    @classmethod
    def in_sqlite(cls, path):
        return cls(f"sqlite:///{path}", lambda: sqlite3.connect(path), "?")

    def run(self, *statements):
        with closing(self.connect()) as connection, connection:
            for statement in statements:
                connection.cursor().execute(statement)

    def insert(self, table, rows):
        names, marks = ", ".join(f'"{name}"' for name in rows[0]), ", ".join([self.mark] * len(rows[0]))
        cells = [[json.dumps(v) if isinstance(v, dict | list) else v for v in row.values()] for row in rows]
        with closing(self.connect()) as connection, connection:
            connection.cursor().executemany(f"insert into {table} ({names}) values ({marks})", cells)


def configure(folder, *sources, extra=""):
    folder.mkdir(exist_ok=True)
    (folder / "tieout.toml").write_text(
        f"start = {DAY}\n{extra}\n" + "".join(f"[[logs]]\n{s}\n" for s in sources)
    )


def read(folder):
    project = load_project(folder / "tieout.toml")
    store = open_store(project.data_dir)
    mend_store(project, store, lambda *_: {})
    return read_logs(project, store)


def stored(folder, columns="task_id, input_tokens"):
    """Every stored call, with no merging of copies to hide one that was read twice."""
    store = folder / "data" / "store"
    manifest = load_manifest(store)
    with working_connection(folder) as connection:
        view_lines(connection, store, manifest, manifest.stored_names("work"))
        return connection.execute(f"select {columns} from lines order by all").fetchall()


def bucket_environment(endpoint, scratch):
    """With these, no AWS library looks anywhere else for an address or a key."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        **{
            name: str(scratch / "absent")
            for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG")
        },
    }
