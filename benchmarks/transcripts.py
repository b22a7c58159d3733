"""Claude Code transcripts over 30 days: `tieout run`, beside ccusage giving session totals for them all.

    python benchmarks/transcripts.py [--megabytes 2000]

It needs npm, to install ccusage in a temporary folder. ccusage sees only the generated transcripts.
"""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from log_files import require_totals, write_logs
from timing import Cost, measure

DAYS = 30
PEER = "ccusage@20.0.24"
PEER_ARGUMENTS = ("claude", "session", "--offline", "--json", "--mode", "calculate", "--timezone", "UTC")
TIEOUT = Path(sys.executable).with_name("tieout")


@dataclass(frozen=True)
class Pair:
    tieout: Cost
    ccusage: Cost


def time_transcripts(megabytes: int = 2000) -> tuple[Pair, Pair]:
    """A cold run, and a run after one more day. Both programs' totals are checked against what was written."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, PEER], check=True)
        peer = [folder / "node_modules" / ".bin" / "ccusage", *PEER_ARGUMENTS]
        env = {"HOME": name, "CLAUDE_CONFIG_DIR": str(folder / "claude")}
        first_day = datetime.now(UTC).date() - timedelta(days=DAYS + 1)
        (folder / "tieout.toml").write_text(
            f'start = {first_day}\n[[logs]]\npaths = ["claude/projects/**/*.jsonl"]\nformat = "claude-code"\n'
        )
        pairs, written = [], []
        for start, days in ((first_day, DAYS), (first_day + timedelta(days=DAYS), 1)):
            size = megabytes * 10**6 * days // DAYS
            written.append(write_logs("claude-code", folder / "claude/projects/app", size, days, start))
            os.sync()
            # This untimed run also leaves the files in the page cache, for both.
            report = json.loads(subprocess.check_output(peer, env=os.environ | env))
            if report["totals"]["outputTokens"] != sum(each.output_tokens for each in written):
                sys.exit(f"Wrote {written}, but ccusage found {report['totals']}.")
            pairs.append(Pair(measure(folder, TIEOUT, "run", env=env), measure(folder, *peer, env=env)))
            require_totals(folder, *written)
    return pairs[0], pairs[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=2000)
    pairs = time_transcripts(parser.parse_args().megabytes)
    for name, pair in zip(("Cold", "One more day"), pairs, strict=True):
        print(f"{name}: {pair.tieout.seconds / pair.ccusage.seconds:.2f}x the time of ccusage. {pair}")


if __name__ == "__main__":
    main()
