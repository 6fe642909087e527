"""The packages that ordinary text comes from, which are listed in sources.toml. They are unpacked and never run."""

import bz2
import gzip
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

DOWNLOADS = Path.home() / ".cache" / "toolreel-training"

_DECOMPRESSORS = {".gz": gzip.decompress, ".dz": gzip.decompress, ".bz2": bz2.decompress}


class Source(NamedTuple):
    name: str
    package: str
    licence: str
    files: list[str]
    form: str
    kind: str
    size: int
    held_out: bool = False

    def paths(self, downloads: Path) -> list[Path]:
        folder = _unpacked(self.package, downloads)
        paths = sorted(path for pattern in self.files for path in folder.glob(pattern) if path.is_file())
        if not paths:
            raise FileNotFoundError(f"{self.package} has none of {self.files}. Correct [{self.name}] in sources.toml.")
        return paths


def sources(*, held_out: bool) -> list[Source]:
    listed = tomllib.loads(Path(__file__).with_name("sources.toml").read_text(encoding="utf-8"))
    return [Source(name, **entry) for name, entry in listed.items() if entry.get("held_out", False) == held_out]


def read(path: Path) -> str:
    return _DECOMPRESSORS.get(path.suffix, bytes)(path.read_bytes()).decode(errors="ignore")


def _unpacked(package: str, downloads: Path) -> Path:
    registry, pinned = package.split(":")
    name = pinned.partition("=")[0].replace("/", "-")
    if not (downloads / name).exists():
        downloads.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=downloads) as scratch:
            target = Path(scratch, name).resolve()
            uv = [sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable]
            commands = {
                "debian": ["sh", "-c", 'apt-get download "$0" && dpkg -x ./*.deb "$0"', name],
                "pypi": [*uv, "--no-deps", "--no-build", "--target", target, pinned.replace("=", "==")],
                "npm": ["sh", "-c", 'tar -xf "$(npm pack -s "$0")" && mv package "$1"', pinned.replace("=", "@"), name],
                "conda-forge": ["micromamba", "create", "-y", "--no-deps", "-p", target, "-c", registry, pinned],
            }
            subprocess.run(commands[registry], cwd=scratch, check=True)
            target.rename(downloads / name)
    return downloads / name
