"""A package's public names, imported when they are first used."""

import importlib
import sys
from collections.abc import Callable, Collection, Mapping


def load_on_use(package: str, homes: Mapping[str, Collection[str]]) -> Callable[[str], object]:
    """A `__getattr__` for the package. `homes` has the names by the module in it that defines them."""

    def load(name: str) -> object:
        for home, names in homes.items():
            if name in names:
                value = getattr(importlib.import_module(f"{package}.{home}"), name)
                setattr(sys.modules[package], name, value)
                return value
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load
