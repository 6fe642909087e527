"""The detectors: SQL files whose header comments declare their settings, the data they need and their scope."""

import re
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from toolreel.config import Config
from toolreel.errors import ToolreelError
from toolreel_analysis.views.sql import literal

BUILT_IN = Path(__file__).parent / "detectors"

_FILE_NAME = re.compile(r"_?[a-z][a-z0-9_]*(\.[a-z0-9_]+)?")
_SETTING = re.compile(r"^--\s*Setting:\s*(.*)$", re.MULTILINE)
_NEEDS = re.compile(r"^--\s*Needs:\s*(.*)$", re.MULTILINE)
_NEED = re.compile(r"([^:]+):\s*(FROM\s.+)", re.IGNORECASE)
_SCOPE = re.compile(r"^--\s*Scope:\s*(\w*)", re.MULTILINE)
_RECURS = re.compile(r"^--\s*Recurs:\s*(.*?)\s*$", re.MULTILINE)
_VIEWS = (
    *("spans", "history", "runs", "model_calls", "tool_calls", "messages", "prompts", "tool_definitions", "findings"),
    *("tool_config", "agent_config"),
)


@dataclass(frozen=True, kw_only=True)
class Detector:
    """One file, with the settings filled in."""

    path: Path
    sql: str
    needs: dict[str, str]
    """Queries that must each find a row, by what they look for."""
    across_runs: bool
    """Whether it sees the whole store at once, and not one shard of related runs at a time."""
    min_runs: int | None = None
    """If set, its rows are not findings, and count only as an issue that this many runs have."""
    enabled: bool = True
    """False for one that runs only if another reads its rows."""

    @property
    def name(self) -> str:
        """`refunds.sql` and `refunds.weekly.sql` both report as `refunds`."""
        return self.path.name.partition(".")[0]

    @property
    def is_shared_query(self) -> bool:
        """A file whose name starts with an underscore reports nothing: it is there for detectors to read."""
        return self.name.startswith("_")

    @property
    def reads_text_in_python(self) -> bool:
        return bool(re.search(r"\binjection_\w+\(", self.sql))

    @property
    def sources(self) -> set[str]:
        """The views and other detectors that it reads."""
        return _sources_of(self.sql, is_users=self.path.parent != BUILT_IN)


def load_detectors(config: Config) -> list[Detector]:
    """The built-in detectors and the user's, each after those whose rows it reads."""
    settings = dict(config.detectors)
    paths = {path.stem: path for path in sorted(BUILT_IN.glob("*.sql"))}
    paths |= {path.stem: path for path in _user_files(config, settings.pop("folder", None))}
    texts = {path: _read(path) for path in paths.values()}
    defaults: dict[str, dict[str, object]] = {}
    for path, text in texts.items():
        defaults.setdefault(path.name.partition(".")[0], {"enabled": True}).update(_declared(path, text))
    _check(settings, defaults, config.file or "the config")
    detectors = []
    for path, text in texts.items():
        name = path.name.partition(".")[0]
        detectors.append(_build(path, text, defaults[name] | settings.get(name, {})))
    return _in_order(detectors)


def named_detectors(given: Iterable[str], config: Config) -> list[str]:
    """The names in `--detector` options, each of which may list several."""
    names = [name.strip() for option in given for name in option.split(",")]
    require_known(names, (detector.name for detector in load_detectors(config)), place="--detector")
    return names


def require_known(names: Iterable[str], known: Iterable[str], *, place: str) -> None:
    for name in sorted(set(names).difference(known := sorted({name for name in known if not name.startswith("_")}))):
        raise ToolreelError(f"{place}: {name!r} is unknown. Choose from: {', '.join(known)}")


def split(detectors: Sequence[Detector], test: Callable[[Detector], bool]) -> tuple[list[Detector], list[Detector]]:
    """Those that pass a test and those that do not, each group with whatever it reads."""
    reporting = [detector for detector in detectors if detector.enabled]
    passing = [detector for detector in reporting if test(detector)]
    return with_sources(passing, detectors), with_sources(
        [detector for detector in reporting if detector not in passing], detectors
    )


def with_sources(wanted: Sequence[Detector], detectors: Sequence[Detector]) -> list[Detector]:
    """`wanted`, and as disabled detectors the others whose rows those read."""
    chosen: list[Detector] = []
    for detector in reversed(detectors):
        if detector in wanted:
            chosen.append(detector)
        elif any(detector.path.stem in reader.sources for reader in chosen):
            chosen.append(replace(detector, enabled=False))
    return chosen[::-1]


@lru_cache(maxsize=256)  # the detectors are loaded again for every query
def _sources_of(sql: str, *, is_users: bool) -> set[str]:
    code = re.sub(r"--.*", "", sql).lower()
    own = re.findall(r"\b(\w+) as (?:not )?(?:materialized )?\(", code)
    plainly_named = re.findall(r"(?:from|join)\s+(\w+)", code)
    return {*plainly_named, *(_tables_in(sql) if is_users else ())}.difference(own)


def _tables_in(sql: str) -> list[str]:
    """Also those in quotes or after a comma. It finds none in a PIVOT or a faulty query, which have no parse tree."""
    import duckdb

    with duckdb.connect() as connection:
        [(tree,)] = connection.execute(f"SELECT json_serialize_sql({literal(sql)})").fetchall()
    return re.findall(r'"table_name":"(\w+)"', tree.lower())


def _user_files(config: Config, folder: object) -> list[Path]:
    base = Path(config.file).parent if config.file else Path.cwd()
    if folder is not None and not (isinstance(folder, str) and (base / folder).is_dir()):
        raise ToolreelError(f"[detectors] in {config.file}: folder = {folder!r} does not name a folder in {base}")
    files = (base / (folder or "detectors")).glob("[!.]*")
    return sorted(path for path in files if path.suffix.lower() == ".sql")


def _read(path: Path) -> str:
    if not _FILE_NAME.fullmatch(path.stem):
        raise ToolreelError(f"{path}: a detector's name is lower-case letters, digits and underscores. Rename it.")
    if path.stem in _VIEWS:
        raise ToolreelError(f"{path}: a detector cannot have the name of a view. Rename it.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise ToolreelError(f"{path} is not UTF-8 ({error}). Save it as UTF-8.") from None


def _declared(path: Path, text: str) -> dict[str, object]:
    try:
        return tomllib.loads("\n".join(_SETTING.findall(text)))
    except tomllib.TOMLDecodeError as error:
        raise ToolreelError(f"{path}: write a setting as `-- Setting: name = 3  # meaning` ({error})") from None


def _check(settings: Mapping[str, object], defaults: dict[str, dict[str, object]], file: str) -> None:
    require_known(settings, defaults, place=f"[detectors] in {file}")
    for name, given in settings.items():
        place = f"[detectors.{name}] in {file}"
        if not isinstance(given, dict):
            raise ToolreelError(f"{place} must be a table. To turn the detector off, put `enabled = false` in it.")
        require_known(given, defaults[name], place=place)
        for setting, value in given.items():
            if not _fits(value, default := defaults[name][setting]):
                raise ToolreelError(f"{place}: {setting} takes a value like its default, {default!r}, not {value!r}")


def _fits(value: object, default: object) -> bool:
    if isinstance(value, int | float) and not 0 <= value < 1e15:
        return False
    return type(value) is type(default) or (type(value), type(default)) == (int, float)


def _build(path: Path, text: str, settings: dict[str, object]) -> Detector:
    sql = re.sub(r"\$(\w+)", lambda use: literal(settings[use[1]]) if use[1] in settings else use[0], text)
    needs = {}
    for line in _NEEDS.findall(sql):
        if not (need := _NEED.fullmatch(line.strip())):
            raise ToolreelError(f"{path}: write a need as `-- Needs: costs: FROM model_calls WHERE cost_usd > 0`")
        needs[need[1]] = need[2]
    # Any query is right over the whole store, so that is the default for a user's.
    [scope, *_] = _SCOPE.findall(sql) or ["conversation" if path.parent == BUILT_IN else "store"]
    require_known([scope], ["conversation", "store"], place=f"The scope in {path}")
    enabled = bool(settings["enabled"]) and not path.name.startswith("_")
    recurs = _RECURS.search(sql)
    if recurs and not recurs[1].isdecimal():
        raise ToolreelError(f"{path}: `-- Recurs:` takes a number of runs, not {recurs[1]!r}")
    min_runs = int(recurs[1]) if recurs else None
    return Detector(path=path, sql=sql, needs=needs, across_runs=scope == "store", min_runs=min_runs, enabled=enabled)


def _in_order(detectors: list[Detector]) -> list[Detector]:
    by_stem = {detector.path.stem: detector for detector in detectors}
    reads = {stem: sorted(detector.sources & by_stem.keys() - {stem}) for stem, detector in by_stem.items()}
    try:
        return [by_stem[stem] for stem in TopologicalSorter(reads).static_order()]
    except CycleError as error:
        raise ToolreelError(f"These detectors read each other's rows: {', '.join(error.args[1][1:])}") from None
