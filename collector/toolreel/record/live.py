"""The handler of production, and its life in a process: configuration, flushing, exit and fork."""

import atexit
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from toolreel import faults
from toolreel.config import Config, StrPath, load_config
from toolreel.record.recorder import Recorder
from toolreel.record.run import Run, now
from toolreel.spans.span import Span

if TYPE_CHECKING:
    from toolreel.record.model_call import TracedModelCall
    from toolreel.record.tool_call import TracedToolCall
    from toolreel.store.journal import Journal


class Live:
    """Lets every call run, and records to the store's journal."""

    def __init__(self, config: Config, journal: "Journal | None" = None) -> None:
        from toolreel.store.journal import Journal  # only a process that records needs the store
        from toolreel.store.layout import Store

        self.journal = journal or Journal(Store(config.store))
        self.recorder = Recorder(config, self.journal)

    def run(self, run: Run) -> None:
        return None

    def model(self, call: "TracedModelCall") -> None:
        return None

    def tool(self, call: "TracedToolCall") -> None:
        return None

    def value(self, run: Run, span: Span, function: Callable[[], object]) -> None:
        return None

    def memory(self, run: Run | None) -> None:
        return None


_live: Live | None = None
_journals: list["Journal"] = []  # a run that was open during `configure` still ends in its old store
_configuring = threading.RLock()


def live_handler() -> Live:
    """The handler that records to the store, whatever is installed over it."""
    return _live or _default()


def configured_folders() -> list[str]:
    """The store and the state that this process records to, if it has begun to."""
    return [] if _live is None else [_live.recorder.config.store, _live.recorder.config.state]


def configure(
    *,
    store: StrPath | None = None,
    state: StrPath | None = None,
    config: StrPath | None = None,
    release: str | None = None,
) -> None:
    """Choose where spans go. Without this call: `TOOLREEL_STORE`, then `toolreel.toml`, then `./traces`.

    Args:
        store: A folder, or an `s3://` URL.
        state: The folder or `postgresql://` URL for the ledger, paused runs and the redaction key.
        config: The settings file, if not `./toolreel.toml`.
        release: The application's version, such as a tag or a commit, if not that of `TOOLREEL_RELEASE`.
    """
    global _live  # noqa: PLW0603
    settings = load_config(config, store=store, state=state, release=release)
    with _configuring:
        # Keeping the journal of the same store lets the runs that are open end in it.
        kept = _live.journal if _live and _live.recorder.config.store == settings.store else None
        fresh = Live(settings, kept)
        fresh.journal.store.refuse_newer()
        if kept is None:
            shut_down()
            _journals.append(fresh.journal)
        _live = fresh


def flush() -> None:
    """Seal this process's spans into Parquet now. They are safe, and visible to toolreel's queries, without it."""
    with faults.Guard("flushing"):
        if _live is not None:
            _live.recorder.end_abandoned_streams()
            _live.recorder.give_up_waiting(now())
        for journal in _journals:
            journal.flush()


def shut_down() -> None:
    """Seal everything and forget the configuration."""
    global _live
    with faults.Guard("shutting down"):
        ending, _live = _live, None
        if ending is not None:
            ending.recorder.end_abandoned_streams()
        for journal in _journals:
            journal.close()
        del _journals[:-1]


@atexit.register
def _seal_at_exit() -> None:
    """The configuration stays, for the application's own exit handlers that run after this one."""
    for stream in list(_live.recorder.streams) if _live else ():
        stream.end()
    with faults.Guard("shutting down"):
        for journal in _journals:
            journal.close()


def _default() -> Live:
    """Configure on first use. The application did not ask for it, so a bad config must not raise into it."""
    global _live  # noqa: PLW0603
    with _configuring:
        if _live is None:
            with faults.Guard("reading its settings, so nothing is recorded and guarded writes are refused"):
                configure()
        if _live is None:  # without the user's redaction rules and ledger, a guess at either would do harm
            from toolreel.record.nowhere import Nowhere

            _live = Live(Config(store=os.devnull, state=os.devnull))
            _live.recorder.sink = Nowhere()
        return _live


def _before_fork() -> None:
    _configuring.acquire()
    for journal in _journals:  # or the child could inherit a half-imported pyarrow
        journal.sealing.acquire()


def _after_fork_in_parent() -> None:
    for journal in _journals:
        journal.sealing.release()
    _configuring.release()


def _after_fork_in_child() -> None:
    global _configuring  # noqa: PLW0603
    _configuring = threading.RLock()
    for journal in _journals:
        journal.leave_to_parent()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
