"""Accumulators give the statistics of their rows, however the rows are split and merged."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from common import generate_correlated_frame
from dagscore.data.block import Block
from dagscore.data.statistics import select_accumulator

NAMES = tuple("abcd")
ROWS = generate_correlated_frame(n=60).to_numpy()


@pytest.mark.parametrize("needs_rows", [False, True])
@given(splits=st.sets(st.integers(1, 59), max_size=5))
def test_merged_parts_match_numpy(needs_rows, splits):
    accumulator_type = select_accumulator(needs_rows=needs_rows)
    parts = []
    for block in np.split(ROWS, sorted(splits)):
        parts.append(accumulator_type())
        parts[-1].add_rows(Block(block), Block(block[:0]))
    sample = accumulator_type.from_parts(parts).build_sample(NAMES, True).sample
    assert sample.n == len(ROWS)
    np.testing.assert_allclose(sample.means, ROWS.mean(axis=0))
    np.testing.assert_allclose(sample.sds, ROWS.std(axis=0, ddof=1))
    np.testing.assert_allclose(sample.correlation, np.corrcoef(ROWS.T))
    if needs_rows:
        np.testing.assert_array_equal(sample.rows, ROWS)
        assert sample.rows.flags.c_contiguous
    else:
        assert sample.rows is None


@pytest.mark.parametrize("needs_rows", [False, True])
def test_samples_can_be_requested_between_batches(needs_rows):
    accumulator = select_accumulator(needs_rows=needs_rows)()
    for end in (20, 40, 60):
        accumulator.add_rows(Block(ROWS[end - 20 : end]), Block(ROWS[:0]))
        sample = accumulator.build_sample(NAMES, True).sample
        assert sample.n == end
        np.testing.assert_allclose(sample.means, ROWS[:end].mean(axis=0))
