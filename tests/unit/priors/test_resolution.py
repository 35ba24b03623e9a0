"""`resolve`, embedded statistics, and levels that appear in a later batch."""

import numpy as np
import pandas as pd
import pytest

import dagscore as ds
from dagscore.data.dataset import DatasetBuilder
from dagscore.errors import PluginError
from dagscore.priors.registry import resolve_prior
from dagscore.priors.resolution import resolve_priors
from typed_priors import RowPrior, SquaresPrior, build_typed_dataset, decode_rows

rng = np.random.default_rng(0)
CODES = np.column_stack([rng.normal(size=200), rng.integers(0, 3, 200), rng.integers(0, 2, 200)])
FRAME = pd.DataFrame(
    {"x": CODES[:, 0], "g": np.take(["a", "b", "c"], CODES[:, 1].astype(int)), "y": CODES[:, 2] + 5}
)


def record_resolve_sample(data):
    samples = []

    class RecordingPrior(RowPrior):
        def resolve(self, sample):
            samples.append(sample)
            return resolve_prior("bge")

    dataset = build_typed_dataset(data, RecordingPrior)
    (sample,) = samples
    return sample, dataset


def add_batches(prior, first, second):
    batches = [ds.read(first), ds.read(second)]
    builder = DatasetBuilder(None, resolve_priors([prior], batches[:1]).view)
    for batch in batches:
        builder.add_batch(batch)
    return builder.build_dataset()


def test_resolve_sees_every_column_and_a_gaussian_result_only_numbers():
    sample, dataset = record_resolve_sample(FRAME)
    np.testing.assert_array_equal(sample.rows, CODES)
    assert dataset.names == ("x", "y")
    np.testing.assert_allclose(dataset.samples[0].means, FRAME[["x", "y"]].mean())


def test_resolve_sees_a_uniform_subsample_of_sorted_and_periodic_rows():
    frame = pd.DataFrame({"x": np.linspace(0, 1, 80_000), "arm": [True, False] * 40_000})
    sample, _ = record_resolve_sample(frame)
    assert (sample.n, len(sample.rows)) == (80_000, 20_000)
    np.testing.assert_allclose(sample.rows.mean(axis=0), 0.5, atol=0.01)
    np.testing.assert_array_equal(
        record_resolve_sample(frame[["arm", "x"]])[0].rows[:, ::-1], sample.rows
    )


def test_resolve_sees_no_rows_of_a_summary():
    sample, _ = record_resolve_sample(ds.Summary(50, ["a", "b"], [[1], [0.5, 1]]))
    assert (sample.n, sample.rows, sample.types) == (50, None, ("continuous",) * 2)


@pytest.mark.parametrize(
    "resolve", [lambda self, _: 1 / 0, lambda self, _: "bge", lambda self, _: type(self)()]
)
def test_faulty_resolve_names_the_prior(resolve):
    class FaultyPrior(RowPrior):
        name = "faulty"

    FaultyPrior.resolve = resolve
    with pytest.raises(PluginError, match="'faulty'"):
        build_typed_dataset(FRAME, FaultyPrior)


def test_embedded_moments_match_numpy_in_each_regime():
    is_set = np.arange(200) >= 150
    dataset = build_typed_dataset(
        ds.read(FRAME.assign(set=np.where(is_set, "g", "")), interventions="set"), SquaresPrior
    )
    assert "Squares were added." in dataset.notes
    np.testing.assert_array_equal(dataset.subsample.parts[0], CODES[~is_set])
    for node, rows in ((0, CODES), (1, CODES[~is_set])):
        sample, embedded = dataset.samples[dataset.sample_indices[node]], SquaresPrior().embed(rows)
        assert sample.block_offsets.tolist() == [0, 2, 4, 6]
        np.testing.assert_allclose(sample.correlation, np.corrcoef(embedded.T))


@pytest.mark.parametrize("prior", [RowPrior, SquaresPrior])
@pytest.mark.parametrize("missing_rate", [0, 0.05])
def test_only_continuous_columns_are_refused_as_collinear(prior, missing_rate):
    frame = FRAME.assign(h=FRAME["g"], z=FRAME["y"], total=FRAME["x"] + FRAME["y"])
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < missing_rate)
    assert build_typed_dataset(frame.drop(columns="total"), prior).association[1, 3] > 0.8
    with pytest.raises(ds.InputError, match="exactly collinear"):
        build_typed_dataset(frame, prior)


def test_stored_rows_admit_a_level_of_a_later_batch():
    frame = FRAME[["g", "y"]].sort_values("g", ascending=False)
    frame.iloc[-1, 1] = 2
    (sample,) = add_batches(RowPrior(), frame[:100], frame[100:]).samples
    assert sample.levels == (("a", "b", "c"), (2, 5, 6))
    assert decode_rows(sample) == frame.to_dict("list")


def test_embedding_reports_a_rare_later_level_and_refuses_a_frequent_one():
    later = FRAME[:50].assign(g=["d"] * 2 + ["a"] * 48)
    dataset = add_batches(SquaresPrior(), FRAME, later)
    assert dataset.n == 250
    assert any("after the prior was fixed: 2 in 'g'" in note for note in dataset.notes)
    with pytest.raises(ds.InputError, match="50 of 250 rows have a level of 'g'"):
        add_batches(SquaresPrior(), FRAME, later.assign(g="d"))
