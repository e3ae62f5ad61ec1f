"""The options for one set of GPUs, indexed so that choosing among them is a few operations on sets."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from typing import TypeVar

from app.core.crowd.view import BuildKey
from app.core.recipes.options import Option
from app.core.versions import agree, older, parts

Trait = TypeVar("Trait", bound=Hashable)

Subset = int
"""Some of a stock's options: bit n stands for the nth. `&`, `|` and `~` work as they do on sets."""


class Stock:
    def __init__(self, options: Sequence[Option]) -> None:
        """Oldest first."""
        self.options = options
        self.by_key: dict[BuildKey | None, Subset] = self._index(lambda option: [option.key])
        self._by_position = self._index(lambda option: [option.position])
        self._by_glibc = self._index(lambda option: filter(None, [option.build.min_glibc]))
        self.by_version: dict[str | None, Subset] = self._index(lambda option: [option.build.version])
        self._by_cuda = self._index(lambda option: [option.build.cuda])
        self.by_python = self._index(lambda option: option.pythons)
        by_risk = self._index(lambda option: [option.risk])
        self.by_risk = [by_risk.get(risk, 0) for risk in range(3)]
        self.with_caveats = self._having(lambda option: option.caveats)
        self.troublesome = self._having(lambda option: option.troublesome)
        self.thinly_known = self._having(lambda option: option.thinly_known)
        self.releases_nearest = lru_cache(maxsize=64)(self._releases_nearest)
        self.among = lru_cache(maxsize=128)(self._among)
        self.with_cudas = lru_cache(maxsize=64)(self._with_cudas)
        self.beyond_glibc = lru_cache(maxsize=16)(self._beyond_glibc)

    def newest_release(self, subset: Subset) -> Subset:
        return subset & self._by_position[self.options[subset.bit_length() - 1].position]

    def members(self, subset: Subset) -> list[Option]:
        found = []
        while subset:
            place = subset.bit_length() - 1
            subset ^= 1 << place
            found.append(self.options[place])
        return found

    def _among(self, keys: frozenset[BuildKey]) -> Subset:
        return sum(self.by_key.get(key, 0) for key in keys)

    def _with_cudas(self, cudas: frozenset[str]) -> Subset:
        return sum(self._by_cuda.get(cuda, 0) for cuda in cudas)

    def _beyond_glibc(self, glibc: str) -> Subset:
        return sum(subset for needed, subset in self._by_glibc.items() if older(glibc, needed))

    def _releases_nearest(self, version: str | None) -> list[Subset]:
        """The builds of each release, the nearest to this version first, and of two as near the newer."""
        origin = self._position(version) if version and self.options else None
        order = sorted(self._by_position, key=lambda place: (0 if origin is None else abs(place - origin), -place))
        return [self._by_position[place] for place in order]

    def _position(self, version: str) -> float:
        """That of the version's last build here, or just before the next newer one."""
        after = bisect_right(self.options, (*parts(version), 999), key=lambda option: parts(option.build.version))
        if after and (agree(self.options[after - 1].build.version, version) or after == len(self.options)):
            return self.options[after - 1].position
        return self.options[after].position - 0.5

    def _index(self, traits: Callable[[Option], Iterable[Trait]]) -> dict[Trait, Subset]:
        subsets: dict[Trait, Subset] = defaultdict(int)
        for place, option in enumerate(self.options):
            for trait in traits(option):
                subsets[trait] |= 1 << place
        return dict(subsets)

    def _having(self, trait: Callable[[Option], object]) -> Subset:
        return sum(1 << place for place, option in enumerate(self.options) if trait(option))
