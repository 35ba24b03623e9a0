"""Column transforms. `Table` applies `log` as it reads; `rank_normal` needs all the rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dagscore.data.block import Block
from dagscore.data.summary import Summary
from dagscore.data.table import Table
from dagscore.errors import format_names
from dagscore.names import Floats, Name

_DESCRIPTIONS = ("logarithms", "the normal scores of their ranks")

BLOM_OFFSET = 0.375


class Transforms(NamedTuple):
    """The indices of the variables under each transform."""

    log: Sequence[int] = ()
    rank_normal: Sequence[int] = ()

    def to_dict(self, names: Sequence[Name]) -> dict[Name, str]:
        """Map each transformed variable to the name of its transform."""
        return {names[k]: key for key, indices in self._asdict().items() for k in indices}

    def format_notes(self, names: Sequence[Name]) -> list[str]:
        """Return one note for each transform in use."""
        return [
            f"Replaced by {description}, which is then the scale of slopes and effects: "
            f"{format_names(names[k] for k in indices)}."
            for indices, description in zip(self, _DESCRIPTIONS, strict=True)
            if indices
        ]


def get_transforms(
    source: Table | Summary, names: Sequence[Name], is_typed: bool = False
) -> Transforms:
    """Return the transforms with which `source` was read."""
    if isinstance(source, Summary):
        return Transforms([], [])
    return Transforms(
        source.find_transformed_columns("log", names, is_typed),
        source.find_transformed_columns("rank_normal", names, is_typed),
    )


def apply_rank_normal(blocks: Sequence[Block], columns: Sequence[int]) -> Iterator[Block]:
    """Yield copies of `blocks` with `columns` replaced by normal scores over all the blocks."""
    values = np.concatenate([block.values for block in blocks])
    for column in columns:
        values[:, column] = compute_normal_scores(values[:, column])
    ends = np.cumsum([len(block.values) for block in blocks])
    for block, part in zip(blocks, np.split(values, ends[:-1]), strict=True):
        yield block._replace(values=part)


def compute_normal_scores(values: Floats, offset: float = BLOM_OFFSET) -> Floats:
    """Compute Φ⁻¹((rank − offset) / (n + 1 − 2·offset)). Ties get their mean rank; NaN stays."""
    from scipy.special import ndtri

    ranks = pd.Series(values).rank().to_numpy()
    quantiles: Floats = (ranks - offset) / (np.count_nonzero(~np.isnan(values)) + 1 - 2 * offset)
    return ndtri(quantiles)
