"""What reading from a bucket and from a database costs. Needs Postgres, and tieout[s3,postgres].

    PYTHONPATH=deploy python benchmarks/places.py [OBJECTS [ROWS]]

Each figure is of one process that reads the logs into the store, and publishes nothing.
The servers' own CPU time is not counted.
"""

import json
import os
import sys
import threading
from collections import Counter
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qsl, urlsplit

import psycopg2
from local_cluster import postgres, postgres_programs
from timing import measure

READ = """
import sys
from tieout.pipelines.integrity import mend_store
from tieout.pipelines.store.logs import read_logs
from tieout.pipelines.store.versions import open_store
from tieout.schemas.project import load_project
project = load_project()
mend_store(project, store := open_store(project.data_dir), None)
summary = read_logs(project, store)
assert (summary.new_lines, summary.failures) == (int(sys.argv[1]), {}), summary
"""
SPEND_ROWS = """
select
    'msg_' || md5(n::text) as request_id, 'acompletion' as call_type, 1000 + n %% 900 as prompt_tokens,
    n %% 500 as completion_tokens, timestamp '2026-11-01' + n * interval '30 days' / %(rows)s as "startTime",
    'claude-opus-5-5' as model, 'anthropic' as custom_llm_provider, 'success' as status, '[]'::jsonb as request_tags,
    jsonb_build_object(
        'spend_logs_metadata', jsonb_build_object('task_id', 'T-' || n / 20), 'user_api_key', repeat(md5(n::text), 12)
    ) as metadata,
    '{}'::jsonb as messages, '{}'::jsonb as response
from generate_series(%(first)s, %(last)s) as n
"""


class Bucket(BaseHTTPRequestHandler):
    """As much of S3 as a reader needs: a listing in pages of 1,000, and objects of one call each."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_HEAD(self):
        self.reply("")

    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        self.server.requests["pages" if "list-type" in query else "downloads"] += 1
        if "list-type" not in query:
            call = {"timestamp": "2026-12-01T09:30:00Z", "task_id": url.path, "model": "m", "input_tokens": 1}
            return self.reply(json.dumps(call) + "\n")
        first = int(query.get("continuation-token", 0))
        objects = (
            0 if query.get("prefix") else self.server.objects
        )  # only the empty prefix is asked in earnest
        end = min(first + 1000, objects)
        keys = "".join(
            f"<Contents><Key>{number:06}.jsonl</Key><Size>105</Size><ETag>{number}</ETag>"
            "<LastModified>2026-12-01T10:00:00Z</LastModified></Contents>"
            for number in range(first, end)
        )
        more = f"<IsTruncated>true</IsTruncated><NextContinuationToken>{end}</NextContinuationToken>"
        return self.reply(f"<ListBucketResult>{more * (end < objects)}{keys}</ListBucketResult>")

    def reply(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def night(name, folder, source, new_lines):
    folder.mkdir(exist_ok=True)
    (folder / "tieout.toml").write_text(f"start = 2026-11-01\n[[logs]]\n{source}\n")
    cost = measure(folder, sys.executable, "-c", READ, new_lines)
    print(f"{name}: {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} s of CPU, {cost.megabytes} MB", flush=True)


def from_bucket(scratch, objects):
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.objects = objects
        threading.Thread(target=server.serve_forever, daemon=True).start()
        os.environ |= {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "AWS_EC2_METADATA_DISABLED": "true",
            **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "dummy"),
            **dict.fromkeys(
                ("HOME", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), str(scratch / "absent")
            ),
        }
        for name, new_lines in ((f"{objects:,} objects", objects), ("  with nothing new", 0)):
            server.requests = Counter(pages=0, downloads=0)
            night(name, scratch / "bucket", 'paths = ["s3://logs/*.jsonl"]', new_lines)
            print(f"    {dict(server.requests)}")
        server.shutdown()


def from_table(scratch, rows):
    table = 'format = "litellm"\nurl_env = "DATABASE_URL"\ntable = "spend"'
    with postgres(postgres_programs(), "benchmark") as url:
        os.environ["DATABASE_URL"] = url = url.replace("+psycopg2", "")
        with closing(psycopg2.connect(url)) as connection, connection.cursor() as cursor:
            connection.autocommit = True
            cursor.execute(
                f"create table spend as {SPEND_ROWS}", {"rows": rows, "first": 0, "last": rows - 1}
            )
            cursor.execute(
                'alter table spend add primary key (request_id); create index on spend ("startTime")'
            )
            with (scratch / "spend.jsonl").open("w") as file:
                cursor.copy_expert("copy (select row_to_json(spend) from spend) to stdout", file)
            night(
                f"{rows:,} rows as JSON Lines",
                scratch / "file",
                'format = "litellm"\npaths = ["../*.jsonl"]',
                rows,
            )
            night(f"{rows:,} rows in Postgres", scratch / "table", table, rows)
            night("  with nothing new", scratch / "table", table, 0)
            cursor.execute(
                f"insert into spend {SPEND_ROWS}", {"rows": rows, "first": rows, "last": rows + 999}
            )
            night("  with 1,000 more", scratch / "table", table, 1000)


def main(objects=20_000, rows=100_000):
    with TemporaryDirectory() as scratch:
        if rows:
            from_table(Path(scratch), rows)
        if objects:
            from_bucket(Path(scratch), objects)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
