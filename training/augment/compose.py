"""Random transforms, and lists of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from numpy.random import Generator

Item = TypeVar("Item")


@dataclass(frozen=True)
class Transform(Generic[Item]):
    """A change that is made with the probability ``p``. It never alters what it is given."""

    p: float

    def __call__(self, item: Item, rng: Generator) -> Item:
        return self.apply(item, rng) if rng.random() < self.p else item

    def apply(self, item: Item, rng: Generator) -> Item:
        raise NotImplementedError


@dataclass(frozen=True)
class Compose(Generic[Item]):
    """Transforms applied one after the other."""

    transforms: Sequence[Callable[[Item, Generator], Item]]

    def __call__(self, item: Item, rng: Generator) -> Item:
        for transform in self.transforms:
            item = transform(item, rng)
        return item
