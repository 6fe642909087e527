"""Each fault happens to a real process, which must carry on, resume, and own up to what it lost."""

import os
import shutil
import signal
import subprocess

import pytest

from tests.collector.store.support import Chat, application, notes, plain_notes, run_application
from toolreel.store.compaction import compact
from toolreel.store.health import losses, notices
from toolreel.store.layout import Store

KILLED = -signal.SIGKILL


def lost(store):
    return losses(Store(str(store)))


@pytest.fixture(scope="session")
def own_mounts():
    """A command prefix that lets a process mount a small disk which no other process sees."""
    wrapper = ["unshare", "--mount", "--map-root-user"]
    probe = [*wrapper, "mount", "-t", "tmpfs", "none", "/tmp"]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True, check=False).returncode:
        pytest.skip("a really full disk needs `unshare --mount`")
    return wrapper


@pytest.fixture
def unprivileged():
    """A command prefix under which permissions count, even for root."""
    if os.geteuid() != 0:
        return []
    if not shutil.which("setpriv"):
        pytest.skip("root needs `setpriv` to be refused by a read-only folder")
    return ["setpriv", "--bounding-set", "-dac_override"]


def test_a_full_disk(tmp_path, own_mounts, cli):
    (tmp_path / "disk").mkdir()
    script = """
        import contextlib, resource, shutil, subprocess
        subprocess.run("mount -t tmpfs -o size=1m none disk".split(), check=True)
        note("before")
        with contextlib.suppress(OSError), open("disk/ballast", "wb", buffering=0) as ballast:
            while True:
                ballast.write(bytes(4096))
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        start = peak()
        for number in range(2000):
            assert len(note(f"{number} " + "lost " * 10_000)) > 50_000
        assert peak() - start < 20_000
        shutil.copytree("disk/traces", "while_full")
        os.remove("disk/ballast")
        note("after")
        toolreel.flush()
        shutil.copytree("disk/traces", "traces")
    """
    with application(tmp_path / "disk" / "traces", script, wrapper=own_mounts) as running:
        running.finish()
    assert running.log.count("Traceback") <= 2  # one for each activity that failed
    assert lost(tmp_path / "while_full").spans == lost(tmp_path / "traces").spans == 2000
    assert notes(tmp_path / "traces") == ["after", "before"]
    assert "2,000 spans were lost" in cli("runs").stderr


def test_a_folder_that_is_read_only_at_first(store, unprivileged):
    store.mkdir(mode=0o500)
    with application(store, "note('a'); note('b'); pause(); note('c')", wrapper=unprivileged) as running:
        running.until_paused()
        assert lost(store).spans == 2
        store.chmod(0o700)
        running.finish()
    assert plain_notes(store) == ["c"]
    assert lost(store).spans == 2
    assert lost(store).faults["recording a tool call"] >= 2


def test_a_store_that_turns_read_only_keeps_its_journal_for_later(store, unprivileged):
    script = "note('a'); pause(); note('b'); toolreel.flush(); note('c')"
    with application(store, script, wrapper=unprivileged) as running:
        running.until_paused()
        subprocess.run(["chmod", "-R", "a-w", store], check=True)
        running.finish()
    assert notes(store) == ["a", "b", "c"]
    assert notices(Store(str(store)))[0].startswith("No span is known to be lost")

    subprocess.run(["chmod", "-R", "u+w", store], check=True)
    compact(Store(str(store)))
    assert plain_notes(store) == ["a", "b", "c"]


@pytest.mark.parametrize("take_away", [shutil.rmtree, lambda store: store.rename("moved")])
def test_a_store_taken_from_under_a_live_process(store, take_away):
    with application(store, "note('a'); pause(); toolreel.flush(); note('b')") as running:
        running.until_paused()
        take_away(store)
        running.finish()
    assert plain_notes(store) == ["b"]
    assert lost(store).spans == 1


def test_the_very_next_call_after_a_deletion_is_recorded_with_all_its_history(store):
    chat = Chat("chat")
    chat.say("first", "parcels")
    shutil.rmtree(store)
    chat.say("second", "invoices")
    assert chat.is_whole(store, "second")


def test_a_deleted_store_stays_deleted_while_nothing_is_recorded(store):
    with application(store, "note('a'); pause(); toolreel.flush()") as running:
        running.until_paused()
        shutil.rmtree(store)
        running.finish()
    assert not store.exists()


@pytest.mark.parametrize(
    ("harm", "kept"),
    [
        (lambda data: data[:-20], ["a", "b"]),
        (lambda data: data[:-20] + bytes(4096), ["a", "b"]),
        (lambda data: data + b'S{"kind":"to', ["a", "b", "c"]),
        (lambda data: data.replace(b'"result":"b"', b'"result":\xff"'), ["a", "c"]),
    ],
    ids=["torn", "power cut", "begun", "garbled"],
)
def test_a_torn_or_garbled_journal_line(store, cli, harm, kept):
    run_application(store, "note('a'); note('b'); note('c'); die()", status=KILLED)
    [segment] = store.glob("journal/*/*.log")
    segment.write_bytes(harm(segment.read_bytes()))
    assert (notes(store), lost(store).spans) == (kept, 1)
    compact(Store(str(store)))
    assert (plain_notes(store), lost(store).spans) == (kept, 1)
    assert "1 span was lost" in cli("verify").stderr


def test_a_clock_that_steps_back_over_midnight(store, traces):
    script = """
        import time_machine
        with time_machine.travel("2027-01-02T00:00:30+00:00") as clock, toolreel.run("agent"):
            note("first")
            toolreel.flush()
            clock.shift(-3600)
            note("second")
            toolreel.flush()
            note("third")
    """
    run_application(store, script)
    calls = traces.tool_calls()
    assert calls["result"].to_list() == ["first", "second", "third"]
    assert calls["latency_ms"].min() >= 0
    assert not notices(traces.store)


def test_a_forked_child_does_not_count_its_parents_faults_again(store):
    script = """
        from toolreel import faults
        note("a")
        with faults.Guard("juggling"):
            raise ValueError
        if (child := os.fork()) == 0:
            note("b")
            sys.exit()
        os.waitpid(child, 0)
    """
    run_application(store, script)
    assert lost(store).faults == {"juggling": 1}


@pytest.mark.parametrize("marker", [b"", b"[]"])
def test_a_damaged_marker_stops_neither_the_application_nor_its_recording(store, cli, marker):
    run_application(store, "note('a')")
    (store / "toolreel.json").write_bytes(marker)
    run_application(store, "note('b'); toolreel.flush(); note('c')")
    assert "toolreel.json is damaged" in cli("runs", status=2).stderr
    (store / "toolreel.json").write_text('{"format": 1}')
    assert notes(store) == ["a", "b", "c"]


def test_a_run_that_ends_as_the_interpreter_does_is_kept_and_holds_nothing_up(store, traces):
    script = """
        def steps():
            with toolreel.run("suspended"):
                note("sealed")
                yield
        next(left := steps())
    """
    run_application(store, script)
    assert plain_notes(store) == ["sealed"]
    assert traces.rows("SELECT count(*) AS runs FROM spans WHERE kind = 'run'") == [{"runs": 1}]
    assert (traces.runs()["status"].item() != "crashed", losses(traces.store).spans) == (True, 0)


def test_an_end_whose_start_was_sealed_as_crashed_is_counted_and_not_doubled(store, traces):
    run_application(store, "with toolreel.run('open'): toolreel.configure(store=sys.argv[1] + '-next')")
    assert traces.rows("SELECT outcome FROM spans") == [{"outcome": "crashed"}]
    assert losses(traces.store).spans == 1
