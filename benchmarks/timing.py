"""What a whole process costs."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass

# A child's peak memory starts at its parent's, so a small process stands between.
TIMER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024])
sys.exit(bool(status))
"""


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: int


def measure(folder, *command, env=None):
    """Raises if the command fails."""
    timed = [sys.executable, "-c", TIMER, *map(str, command)]
    return Cost(*json.loads(subprocess.check_output(timed, cwd=folder, env=os.environ | (env or {}))))
