"""Settings, from `configure()`, the environment and `toolreel.toml`, in that order."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

import msgspec

from toolreel.errors import ToolreelError

DeclaredEffect = Literal["read", "write", "external"]

StrPath = str | os.PathLike[str]

DEFAULT_FILE = Path("toolreel.toml")


class _Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class ToolConfig(_Section, frozen=True):
    """What is known about a tool whose spans do not say."""

    side_effect: DeclaredEffect | None = None
    identity: tuple[str, ...] | None = None
    """The arguments that make two calls the same action."""


class AgentConfig(_Section, frozen=True):
    """What is intended, for detectors to hold against what happened."""

    model: str | None = None
    tools: tuple[str, ...] | None = None


class RedactionConfig(_Section, frozen=True):
    """Rules on top of the built-in ones."""

    patterns: dict[str, str] = {}
    """RE2 patterns by the name that their placeholders carry. With a group, only the first group is replaced."""
    fields: tuple[str, ...] = ()
    """Further argument and field names to treat like `password`."""
    personal: tuple[str, ...] = ()
    """Field names whose values are stored, but replaced in pinned runs."""


class OtelConfig(_Section, frozen=True):
    """What goes out through OpenTelemetry."""

    emit: bool = True
    content: bool = False


class Config(_Section, frozen=True):
    """The whole of `toolreel.toml`. After `load_config`, `store` and `state` are absolute paths or URLs."""

    store: str = ""
    state: str = ""
    release: str | None = None
    """The application's version, which every run that this process records carries."""
    tools: dict[str, ToolConfig] = {}
    agents: dict[str, AgentConfig] = {}
    redaction: RedactionConfig = RedactionConfig()
    otel: OtelConfig = OtelConfig()
    detectors: dict[str, Any] = {}
    """Settings that the detector engine checks, since it knows their names."""
    file: str | None = None
    """The file that these settings were read from."""


def load_config(
    file: StrPath | None = None,
    *,
    store: StrPath | None = None,
    state: StrPath | None = None,
    release: str | None = None,
) -> Config:
    """Read `file`, or `toolreel.toml` if there is one. Paths in a file are relative to that file."""
    config, base = Config(), Path.cwd()
    if file is not None or DEFAULT_FILE.exists():
        path = Path(file or DEFAULT_FILE).absolute()
        config = msgspec.structs.replace(_read(path), file=str(path))
        base = path.parent
    store = _locate(store or os.environ.get("TOOLREEL_STORE"), Path.cwd()) or _locate(config.store, base)
    store = store or str(Path.cwd() / "traces")
    state = _locate(state or os.environ.get("TOOLREEL_STATE"), Path.cwd()) or _locate(config.state, base)
    releases = (release, os.environ.get("TOOLREEL_RELEASE"), config.release, _service_version())
    release = next(filter(None, (str(given).strip() for given in releases if given is not None)), None)
    return msgspec.structs.replace(config, store=store, state=state or f"{local_folder(store)}.state", release=release)


def intended_store() -> str:
    """The store that `load_config()` would name, as far as that can be told when it refuses the file."""
    import tomllib

    stated = None
    with suppress(OSError):
        for line in DEFAULT_FILE.read_text(encoding="utf-8-sig", errors="replace").splitlines():
            with suppress(ValueError):
                stated = stated or tomllib.loads(line).get("store")
    return _locate(os.environ.get("TOOLREEL_STORE") or str(stated or "traces"), Path.cwd())


def local_folder(store: str) -> Path:
    """The store itself or, for one behind a URL, the folder on this machine that stands in for it."""
    if "://" not in store:
        return Path(store).resolve()  # one state and one cache, by whatever link the store is reached
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return home / "toolreel" / store.replace("://", "-").replace("/", "%2F")


def analysis_folder(config: Config) -> Path:
    """Where cached findings and replay results are kept: beside the store, which reading never changes."""
    return Path(f"{local_folder(config.store)}.analysis")


def _read(path: Path) -> Config:
    import tomllib

    place = ""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        for section, kind in (("tools", ToolConfig), ("agents", AgentConfig)):  # one by one, so that the error names it
            for name, table in msgspec.convert(settings.get(section, {}), dict[str, Any]).items():
                place = f" [{section}.{name}]:"
                msgspec.convert(table, kind)
        place = ""
        return msgspec.convert(settings, Config)
    except (OSError, ValueError) as error:
        raise ToolreelError(f"Cannot read the config {path}:{place} {error}") from error


def _service_version() -> str | None:
    """The version that the environment gives to OpenTelemetry."""
    pairs = (pair.partition("=") for pair in os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "").split(","))
    return next((unquote(value) for name, _, value in pairs if name.strip() == "service.version"), None)


def _locate(place: StrPath | None, base: Path) -> str:
    text = os.fspath(place or "")
    if not text or "://" in text:
        return text.rstrip("/")
    return os.path.normpath(base / Path(text).expanduser())
