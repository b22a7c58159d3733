"""Each log format, small and large, beside DuckDB merely scanning its usage fields.

    python benchmarks/formats.py [--megabytes 1000] [FORMAT ...]

Both sides are whole processes. tieout's is a cold run with no bills and no Dagster, up to the published warehouse.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from log_files import FIRST_DAY, WRITERS, require_totals, write_logs
from timing import measure

SMALL_MEGABYTES = 1
COUNTS = "input_tokens bigint, output_tokens bigint"
ATTRIBUTES = "struct(key varchar, value struct(intValue varchar))[]"

# The columns that a bare scan declares, and what it asks of them.
SCANS = {
    "native": (
        "task_id: 'varchar', timestamp: 'timestamp', model: 'varchar', input_tokens: 'bigint', "
        "cache_read_tokens: 'bigint', cache_write_tokens: 'bigint', output_tokens: 'bigint'",
        "select task_id, sum(columns('_tokens')) from lines group by all",
    ),
    "native+usage": (
        "task_id: 'varchar', usage: 'struct(prompt_tokens bigint, completion_tokens bigint)'",
        "select task_id, sum(usage.prompt_tokens), sum(usage.completion_tokens) from lines group by all",
    ),
    "claude-code": (
        f"sessionId: 'varchar', message: 'struct(usage struct({COUNTS}, cache_read_input_tokens bigint, "
        "cache_creation_input_tokens bigint))'",
        "select sessionId, sum(columns('_tokens')) "
        "from (select sessionId, unnest(message.usage) from lines) group by all",
    ),
    "codex": (
        f"payload: 'struct(info struct(last_token_usage struct({COUNTS}, cached_input_tokens bigint)))'",
        "select sum(columns('_tokens')) from (select unnest(payload.info.last_token_usage) from lines)",
    ),
    "otel": (
        f"resourceSpans: 'struct(scopeSpans struct(spans struct(attributes {ATTRIBUTES})[])[])[]'",
        "with resources as (select unnest(resourceSpans) as r from lines), "
        "scopes as (select unnest(r.scopeSpans) as s from resources), "
        "spans as (select unnest(s.spans) as s from scopes) "
        "select a.key, sum(a.value.intValue::bigint) from (select unnest(s.attributes) as a from spans) group by all",
    ),
    "litellm": (
        "trace_id: 'varchar', prompt_tokens: 'bigint', completion_tokens: 'bigint'",
        "select trace_id, sum(columns('_tokens')) from lines group by all",
    ),
    "langfuse": (
        "trace_id: 'varchar', usage_details: 'struct(input bigint, input_cached_tokens bigint, output bigint)'",
        "select trace_id, sum(usage_details.input), sum(usage_details.output) from lines group by all",
    ),
    "agent-sdk": (
        "session_id: 'varchar', modelUsage: 'map(varchar, struct(outputTokens bigint))'",
        "select session_id, sum(map_values(modelUsage)[1].outputTokens) from lines group by all",
    ),
    "bedrock": (
        "requestMetadata: 'struct(task_id varchar)', output: 'struct(outputTokenCount bigint)'",
        "select requestMetadata.task_id, sum(output.outputTokenCount) from lines group by all",
    ),
    "gemini-cli": (
        "model: 'varchar', tokens: 'struct(input bigint, cached bigint, output bigint)'",
        "select model, sum(tokens.input), sum(tokens.output) from lines group by all",
    ),
}
SCAN = "import duckdb, sys; duckdb.execute('set enable_progress_bar = false'); duckdb.execute(sys.argv[1])"
RUN = """
from datetime import UTC, datetime
from pathlib import Path
from tieout.pipelines.refresh import refresh
from tieout.schemas.project import load_project
refresh(load_project(Path("tieout.toml")), {}, datetime.now(UTC), lambda _: None)
"""


def compare(format: str, megabytes: int) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        written = write_logs(format, folder / "logs", megabytes * 10**6, days=min(megabytes, 30))
        (folder / "tieout.toml").write_text(
            f'start = {FIRST_DAY}\n[[logs]]\npaths = ["logs/*.jsonl"]\nformat = "{format.removesuffix("+usage")}"\n'
        )
        columns, query = SCANS[format]
        lines = f"read_json('logs/*.jsonl', format = 'newline_delimited', records = true, columns = {{{columns}}})"
        scan = measure(
            folder,
            sys.executable,
            "-c",
            SCAN,
            f"create view lines as from {lines}; create table totals as {query}",
        )
        run = measure(folder, sys.executable, "-c", RUN)
        require_totals(folder, written)
    return (
        f"| {format} | {megabytes:,} | {written.calls:,} | {scan.seconds:.1f} | {run.seconds:.1f} "
        f"| {run.seconds / scan.seconds:.1f}x | {scan.cpu_seconds:.1f} | {run.cpu_seconds:.1f} "
        f"| {run.cpu_seconds / scan.cpu_seconds:.1f}x | {run.megabytes:,} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(WRITERS), metavar="FORMAT")
    parser.add_argument("--megabytes", type=int, default=1000, help="size of the large input")
    options = parser.parse_args()
    print(
        "| Format | MB | Calls | Scan, s | tieout, s | Ratio | Scan, CPU s | tieout, CPU s | Ratio | Peak MB |"
    )
    print("|---" * 10 + "|")
    for format in options.formats:
        for megabytes in (SMALL_MEGABYTES, options.megabytes):
            print(compare(format, megabytes), flush=True)


if __name__ == "__main__":
    main()
