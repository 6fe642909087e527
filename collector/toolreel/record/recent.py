"""A bounded mapping."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Recent(Generic[K, V]):
    """Keeps the items that were put most recently, and hands the others to `on_evict`."""

    def __init__(self, most: int, on_evict: Callable[[V], object] | None = None) -> None:
        self._items: OrderedDict[K, V] = OrderedDict()
        self._most = most
        self._on_evict = on_evict
        self.get = self._items.get

    def __len__(self) -> int:
        return len(self._items)

    def put(self, key: K, value: V) -> V:
        # Each step is atomic, so threads need no lock, and a fork can leave none held.
        self._items.pop(key, None)
        self._items[key] = value
        if len(self._items) > self._most:
            _, oldest = self._items.popitem(last=False)
            if self._on_evict is not None:
                self._on_evict(oldest)
        return value

    def newest_first(self) -> list[V]:
        return list(self._items.copy().values())[::-1]
