"""Variable names, which are opaque labels, and the array types that represent them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from dagscore.errors import InputError, format_names, suggest_name

type Name = Hashable
type Edge = tuple[Name, Name]
type Parents = tuple[int, ...]
"""Indices of a node's parents, ascending."""
type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Bools = NDArray[np.bool_]


class NameIndex(dict[Name, int]):
    """The index of each name. The string "0" finds a column labelled 0, and the reverse."""

    def __init__(self, names: Iterable[Name], location: str = "the data") -> None:
        names = list(names)
        super().__init__((name, index) for index, name in enumerate(names))
        self._by_text = {str(name): index for index, name in enumerate(names)}
        self._location = location
        if len(self._by_text) < len(names):
            repeated = [text for text, count in Counter(map(str, names)).items() if count > 1]
            raise InputError(
                f"The name {format_names(repeated)} appears more than once in {location}. "
                "Give each variable a unique name."
            )

    def __missing__(self, name: Name) -> int:
        if str(name) in self._by_text:
            return self._by_text[str(name)]
        raise InputError(
            f"There is no variable {str(name)!r} in {self._location}. {suggest_name(name, self)}"
        )


def build_edge_mask(edges: Iterable[Edge], names: Sequence[Name]) -> Bools:
    """Convert `edges` to a matrix indexed [parent, child]. An unknown name is refused."""
    mask, name_index = np.zeros((len(names), len(names)), np.bool_), NameIndex(names)
    for parent, child in edges:
        mask[name_index[parent], name_index[child]] = True
    return mask
