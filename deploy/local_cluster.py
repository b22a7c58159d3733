"""The deployment for several machines, on this one: Postgres, Redis, two Celery workers and the UI, on loopback.

    python deploy/local_cluster.py demo/tieout.toml

Needs Debian's postgresql and redis-server, and tieout[celery]. The bills and the warehouse go to the project's
data directory. Dagster's history and every service's log are in a scratch folder, which is deleted at the end.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import dagster as dg

from tieout.cli.demo import sandbox_for
from tieout.schemas.errors import TieoutError
from tieout.schemas.project import load_project

HOST = "127.0.0.1"
WORKERS = 2
# One run at a time, none waiting in a worker that may die, and a new process for each so that it rereads the config.
WORKER = "celery -A dagster_celery.app worker --concurrency 1 --disable-prefetch --max-tasks-per-child 1"


@dataclass(frozen=True)
class Cluster:
    port: int
    env: dict[str, str]
    workers: list[subprocess.Popen[bytes]]


def postgres_programs() -> Path | None:
    versions = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((path.parent for path in versions), key=lambda path: float(path.parent.name), default=None)


def free_port() -> int:
    with socket.create_server((HOST, 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def service(
    log: Path, *command: object, port: int | None = None, stop: int = signal.SIGKILL, **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """A process group of its own. With a port, it is ready once it listens there."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=output,
            cwd=log.parent,
            start_new_session=True,
            **options,
        )
    try:
        while port and not is_listening(port):
            if process.poll() is not None:
                raise TieoutError(f"{log.stem} did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, stop)
        process.wait()


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex((HOST, port)) == 0


@contextmanager
def postgres(programs: Path, password: str) -> Iterator[str]:
    owner: dict[str, Any] = (
        {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}
    )  # it refuses root
    port = free_port()
    with TemporaryDirectory(prefix="tieout-postgres-") as name:
        folder = Path(name)
        (folder / "password").write_text(password)
        for path in (folder, folder / "password") if owner else ():
            shutil.chown(path, **owner)
        options = (
            "--pgdata data --username tieout --auth scram-sha-256 --pwfile password --encoding UTF8 --no-sync"
        )
        subprocess.run(
            [programs / "initdb", "--no-locale", *options.split()],
            cwd=folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **owner,
        )
        command = (programs / "postgres", "-D", "data", "-h", HOST, "-p", port, "-k", "")
        with service(folder / "postgres.log", *command, port=port, stop=signal.SIGINT, **owner):
            # It listens before it lets anyone in, and until then this gives 1.
            while subprocess.call([programs / "pg_isready", "-q", "-h", HOST, "-p", str(port)]) == 1:
                time.sleep(0.1)
            yield f"postgresql+psycopg2://tieout:{password}@{HOST}:{port}/postgres"


@contextmanager
def redis(home: Path, password: str) -> Iterator[str]:
    port = free_port()
    (home / "redis.conf").write_text(f'bind {HOST}\nport {port}\nrequirepass {password}\nsave ""\n')
    with service(home / "redis.log", "redis-server", home / "redis.conf", port=port):
        yield f"redis://:{password}@{HOST}:{port}/0"


@contextmanager
def cluster(config: Path, days_per_run: int = 7) -> Iterator[Cluster]:
    programs = postgres_programs()
    if not programs or not shutil.which("redis-server"):
        raise TieoutError("Install Postgres and Redis first: apt-get install postgresql redis-server")
    password = secrets.token_hex(16)  # whoever can write to either service can run code in the workers
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory(prefix="tieout-cluster-")))
        shutil.copy(Path(__file__).with_name("dagster.yaml"), home)
        broker = stack.enter_context(redis(home, password))
        env = {
            "DAGSTER_HOME": str(home),
            "DAGSTER_POSTGRES_URL": stack.enter_context(postgres(programs, password)),
            "CELERY_BROKER_URL": broker,
            "CELERY_RESULT_BACKEND": broker,
            "TIEOUT_CONFIG": str(config.resolve()),
            "TIEOUT_DAYS_PER_RUN": str(days_per_run),
        }
        stack.enter_context(patch.dict(os.environ, env))
        dg.DagsterInstance.get().dispose()  # makes the tables, before several processes try to

        def start(name: str, command: str, port: int | None = None) -> subprocess.Popen[bytes]:
            log = home / f"{name}.log"
            return stack.enter_context(service(log, sys.executable, "-m", *command.split(), port=port))

        workers = [start(f"worker-{n}", f"{WORKER} --hostname worker-{n}") for n in range(WORKERS)]
        port = free_port()
        start("ui", f"dagster dev -m tieout.pipelines.definitions --host {HOST} --port {port}", port)
        yield Cluster(port, env, workers)


def main(config: Path) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit())
    with sandbox_for(load_project(config)), cluster(config) as running:
        print(
            f"The UI is at http://{HOST}:{running.port}, and the logs are in {running.env['DAGSTER_HOME']}."
        )
        print("Press Ctrl-C to stop.", flush=True)
        signal.pause()


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1] if sys.argv[1:] else "tieout.toml"))
    except TieoutError as error:
        sys.exit(str(error))
