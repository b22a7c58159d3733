"""Servers on loopback. Few tests need them, so the slow imports wait."""

from types import SimpleNamespace
from uuid import uuid4

import pytest
from local_cluster import postgres, postgres_programs
from logs.places import PASSWORD
from logs.servers import (
    Database,
    administer,
    bucket_environment,
)


@pytest.fixture(scope="module")
def postgres_server():
    if not (programs := postgres_programs()):
        pytest.skip("Postgres is not installed")
    with postgres(programs, PASSWORD) as url:
        url = url.replace("+psycopg2", "")
        administer(url, "alter system set fsync = off", "select pg_reload_conf()")
        yield url


@pytest.fixture
def in_postgres(postgres_server, monkeypatch):
    database = Database.in_postgres(postgres_server)
    monkeypatch.setenv("LOGS_URL", database.url)
    return database


@pytest.fixture
def in_sqlite(tmp_path, monkeypatch):
    database = Database.in_sqlite(tmp_path / "calls #1?.db")
    monkeypatch.setenv("LOGS_URL", database.url)
    return database


@pytest.fixture(params=["in_postgres", "in_sqlite"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def s3_server():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def bucket(s3_server, monkeypatch, tmp_path, caplog):
    import boto3

    for name, value in bucket_environment(s3_server, tmp_path).items():
        monkeypatch.setenv(name, value)
    client, name = boto3.Session().client("s3", endpoint_url=s3_server), uuid4().hex
    client.create_bucket(Bucket=name)
    caplog.set_level("INFO", "werkzeug")

    def downloads():
        """Those that the server has logged since this was last asked."""
        count = sum(f"GET /{name}/" in message for message in caplog.messages)
        caplog.clear()
        return count

    return SimpleNamespace(
        url=f"s3://{name}",
        put=lambda key, content: client.put_object(Bucket=name, Key=key, Body=content),
        delete=lambda key: client.delete_object(Bucket=name, Key=key),
        downloads=downloads,
    )
