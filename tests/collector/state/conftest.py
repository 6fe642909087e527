import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

import toolreel

_databases = itertools.count()


@pytest.fixture(scope="session")
def postgres():
    """The URL of a throwaway server on loopback."""
    pytest.importorskip("psycopg", reason="psycopg is not installed")
    found = shutil.which("initdb") or max(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)
    if found is None:
        pytest.skip("PostgreSQL is not installed, so the ledger is tested on SQLite only")
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(found).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        run("initdb", "--auth=trust", "--username=toolreel", "--no-sync", "--encoding=UTF8", "--locale=C")
        settings = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off -c max_connections=300"
        run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "-o", settings)
        yield f"postgresql://toolreel@127.0.0.1:{port}"
        run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(params=["sqlite", "postgres"], autouse=True)
def state(request, store, monkeypatch):
    """Every test here runs on both databases, and so do the processes that it starts."""
    location = f"{store}.state"
    if request.param == "postgres":
        server, name = request.getfixturevalue("postgres"), f"ledger_{next(_databases)}"
        with pytest.importorskip("psycopg").connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        location = f"{server}/postgres?options=-csearch_path%3D{name}"
    monkeypatch.setenv("TOOLREEL_STATE", location)
    toolreel.configure(store=store)
    return location
