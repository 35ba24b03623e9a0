"""Small priors that declare variable types, and that score every family alike."""

import numpy as np

from dagscore.plugin import Prior, Resolution, Traits
from dagscore.scoring.problem import build_problem

ALL_TYPES = frozenset(["continuous", "binary", "ordinal", "nominal"])


class RowPrior(Prior):
    name = "typed-rows"
    traits = Traits(variable_types=ALL_TYPES, accepts_missing=True, accepts_weights=True)

    def log_evidence(self, sample, node, parents):
        return -float(len(parents))


class CategoryPrior(RowPrior):
    traits = Traits(variable_types=ALL_TYPES - {"continuous"})


class MaskingPrior(RowPrior):
    traits = Traits(variable_types=ALL_TYPES, accepts_missing=True, masks_outliers=True)


class SquaresPrior(RowPrior):
    """Embeds each variable as its value and its square, which are collinear if it is binary."""

    traits = Traits(needs_rows=False, variable_types=ALL_TYPES)
    block_sizes: tuple[int, ...] = ()

    def resolve(self, sample):
        if self.block_sizes:
            return self
        return Resolution(SquaresPrior(block_sizes=(2,) * len(sample.names)), "Squares were added.")

    def embed(self, rows):
        return np.stack([rows, rows**2], axis=2).reshape(len(rows), -1)


def build_typed_dataset(data, prior=RowPrior, names=None):
    return build_problem(data, prior, names=names).dataset


def decode_rows(sample):
    """Return the labels in each column of a complete sample of categories."""
    columns = zip(sample.names, sample.levels, sample.codes.T, strict=True)
    return {name: [levels[code] for code in codes] for name, levels, codes in columns}
