"""What is made when it is first used, so that an import is quick: a package's public names, and patterns."""

import importlib
import re
import sys
from collections.abc import Callable, Collection, Mapping
from typing import AnyStr, cast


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


def lazy_pattern(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """`re.compile`, put off until one of the pattern's own methods is called. The functions of `re` do not take it."""
    return cast(re.Pattern[AnyStr], _LazyPattern(lambda: re.compile(pattern, flags)))


class _LazyPattern:
    def __init__(self, compiled: Callable[[], object]) -> None:
        self._compiled = compiled

    def __getattr__(self, name: str) -> object:
        setattr(self, name, value := getattr(self._compiled(), name))
        return value
