"""The Dagster webserver and daemon for one project."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import requests

from tieout.pipelines.orchestration.home import open_instance
from tieout.pipelines.orchestration.names import LOCATION
from tieout.schemas.errors import ConfigError
from tieout.schemas.project import Project, load_project

HOST = "127.0.0.1"  # the UI has no login
RELOAD = "mutation($name: String!) {reloadRepositoryLocation(repositoryLocationName: $name) {__typename}}"


def serve(project: Project, port: int) -> int:
    """Run until interrupted, and return the exit status."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise ConfigError(
            f"Cannot listen on {HOST}:{port}: {os.strerror(error.errno or 0)}. Pass another --port."
        ) from None
    with open_instance(project) as instance:
        home = instance.root_directory
    print(
        f"The UI is starting at http://{HOST}:{port}. Press Ctrl-C to stop it and the nightly schedule.",
        flush=True,
    )
    command = ["dev", "--module-name", LOCATION, "--host", HOST, "--port", str(port)]
    environment = {
        "DAGSTER_HOME": home,
        "TIEOUT_CONFIG": str(project.config_path),
        "PYTHONWARNINGS": "ignore",  # Dagster's advice to use a command that is a separate install
    }

    def stop(*_: object) -> None:
        server.send_signal(signal.SIGINT)

    # Set first: a shell starts background jobs with SIGINT ignored, and a child would inherit that.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    server = subprocess.Popen(
        [sys.executable, "-m", "dagster", *command, "--log-level", "warning"],
        cwd=home,
        env=os.environ | environment,
    )
    while True:
        with suppress(subprocess.TimeoutExpired):
            return server.wait(timeout=1)
        project = follow_config(project, port)


def follow_config(shown: Project, port: int) -> Project:
    """Reload the UI if the config has changed, as the assets and checks come from it. Returns what the UI now shows."""
    # A config that is half edited, or a UI that is still starting, is tried again.
    with suppress(ConfigError, requests.RequestException), requests.Session() as session:
        if (edited := load_project(shown.config_path)) != shown:
            session.trust_env = False  # no proxy
            request = {"query": RELOAD, "variables": {"name": LOCATION}}
            session.post(f"http://{HOST}:{port}/graphql", json=request, timeout=120).raise_for_status()
            print(f"{shown.config_path.name} has changed, and the UI is reloaded.", flush=True)
            return edited
    return shown
