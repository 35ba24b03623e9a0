import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dagscore.data.subsample import MAX_ROWS, RowSubsample


@given(st.lists(st.integers(1, 9000), min_size=1, max_size=6))
def test_kept_rows_are_evenly_spaced_for_any_chunk_sizes(sizes):
    rows, subsample = np.arange(float(sum(sizes)))[:, None], RowSubsample()
    for chunk in np.split(rows, np.cumsum(sizes)[:-1]):
        subsample = subsample.add_rows(chunk)
    kept = np.concatenate(subsample.parts)
    assert np.array_equal(kept, rows[:: RowSubsample().add_rows(rows).stride])
    assert min(len(rows), MAX_ROWS // 2) <= len(kept) <= MAX_ROWS
