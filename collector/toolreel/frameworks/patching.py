"""Wraps a library's functions, once that library is imported, in a way that can be undone."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from importlib.abc import Loader

_INHERITED = object()
_wrapped: dict[tuple[Any, str], object] = {}
_loaded: ContextVar[list[ModuleType] | None] = ContextVar("toolreel_loaded", default=None)


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Have a function of a class or module call `wrapper(original, *args, **kwargs)`. A second call does nothing.

    The function stays a coroutine function if the wrapper is one.
    """
    if (owner, name) in _wrapped or isinstance(inspect.getattr_static(owner, name), staticmethod | classmethod):
        return
    original = getattr(owner, name)

    def call(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await wrapper(original, *args, **kwargs)

    _wrapped[owner, name] = vars(owner).get(name, _INHERITED)
    setattr(owner, name, functools.wraps(original)(call_async if inspect.iscoroutinefunction(wrapper) else call))


def when_imported(module: str, action: Callable[[ModuleType], None]) -> None:
    """Act now if the module is loaded, and otherwise as soon as it is. Nothing is imported for it."""
    if module in sys.modules:
        action(sys.modules[module])
        return
    _watcher.waiting.setdefault(module, []).append(action)
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)


def undo() -> None:
    """Put back all that was wrapped, and stop watching imports."""
    _watcher.waiting.clear()
    while _wrapped:
        (owner, name), original = _wrapped.popitem()
        if original is _INHERITED:
            delattr(owner, name)
        else:
            setattr(owner, name, original)


class _ImportWatcher:
    """A finder. It and its loader do without the classes of `importlib.abc`, which is slow to import."""

    def __init__(self) -> None:
        self.waiting: dict[str, list[Callable[[ModuleType], None]]] = {}
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self.waiting or name in self._finding:
            return None
        self._finding.add(name)  # another tracer's watcher asks all finders in turn, as this one does
        try:
            specs = (finder.find_spec(name, path, target) for finder in list(sys.meta_path))
            spec = next(filter(None, specs), None)
        finally:
            self._finding.discard(name)
        if spec is not None and spec.loader is not None:
            spec.loader = cast("Loader", _WatchedLoader(spec.loader))
        return spec


class _WatchedLoader:
    def __init__(self, loader: "Loader") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ is not None and module.__spec__.loader is cast("Loader", self):
            module.__loader__ = module.__spec__.loader = self._loader
        # A watched module that another one imports has to wait, since the package around it is still half made.
        is_outermost = (loaded := _loaded.get()) is None
        token = _loaded.set(loaded := [] if loaded is None else loaded)
        try:
            self._loader.exec_module(module)
            loaded.append(module)
        finally:
            _loaded.reset(token)
            for each in loaded if is_outermost else ():
                for action in _watcher.waiting.pop(each.__name__, ()):
                    action(each)


_watcher = _ImportWatcher()
