"""Column selection, transforms and validation of the columns in use."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dagscore as ds
from common import generate_correlated_frame
from dagscore.data.dataset import DatasetBuilder, build_dataset
from dagscore.data.view import DataView
from table_files import read_values

rng = np.random.default_rng(1)
PLAIN = generate_correlated_frame(n=60, p=3)
EXTRAS = {
    "Unnamed: 0": (rng.permutation(200)[:60], "a saved row index"),
    "patient_id": (rng.integers(100, 120, 60), "an id"),
    "subject": (rng.permutation(60), "an id"),
    "line": (np.arange(1, 61), "row numbers"),
    "seen": (pd.date_range("2024-01-01", periods=60), "dates"),
    "visit date": (rng.integers(45000, 45500, 60), "dates as numbers"),
    "site": (rng.choice(["north", "south", "7", "east"], 60), "text"),
    "sex": (rng.choice(["M", "F"], 60), "text with two levels"),
    "smokes": (rng.random(60) < 0.5, "text with two levels"),
    "unused": (np.nan, "empty"),
}
FULL = PLAIN.assign(**{name: values for name, (values, _) in EXTRAS.items()})


@pytest.fixture(params=["frame", "csv", "xlsx", "parquet"])
def to_source(request, tmp_path):
    def convert_frame(frame):
        if request.param == "frame":
            return frame
        path = tmp_path / f"data.{request.param}"
        getattr(frame, f"to_{request.param}".replace("xlsx", "excel"))(path, index=False)
        return path

    return convert_frame


def test_non_variables_are_excluded_and_listed(to_source):
    table = ds.read(to_source(FULL))
    dataset = build_dataset(table)
    assert dataset.names == ("a", "b", "c")
    reasons = dataset.notes[0].split("; ")
    for name, (_, reason) in EXTRAS.items():
        assert any(repr(name) in part and f"({reason})" in part for part in reasons), name
        with pytest.raises(ds.InputError, match=name):
            build_dataset(table, ["a", name])


def test_columns_overrides_only_numeric_exclusions():
    assert read_values(FULL, columns=["line", "a"]).line.tolist() == list(range(1, 61))
    with pytest.raises(ds.InputError, match=r"'sex'.*`exogenous`"):
        build_dataset(ds.read(FULL, columns=["sex", "a"]))
    with pytest.raises(ds.InputError, match=r"'b'.*`columns`"):
        build_dataset(ds.read(FULL, columns=["a", "c"]), ["a", "b"])
    assert ds.read(FULL, exclude="b").names == ("a", "c")


@pytest.mark.parametrize("option", ["columns", "exclude", "log", "exogenous", "interventions"])
def test_unknown_names_suggest_the_nearest(option):
    with pytest.raises(ds.InputError, match=f"`{option}`.*Did you mean 'smokes'"):
        ds.read(FULL, **{option: "smoke"})


def test_duplicate_names_are_rejected():
    with pytest.raises(ds.InputError, match="'1' appears more than once"):
        build_dataset(PLAIN.set_axis([1, "1", "c"], axis=1))


@pytest.mark.parametrize("dtype", ["Float64", "float64[pyarrow]", object, "str", "category"])
def test_numbers_of_any_type(dtype):
    frame = PLAIN.mask(PLAIN.a[5] == PLAIN)
    expected = frame.dropna().reset_index(drop=True)
    pd.testing.assert_frame_equal(read_values(frame.astype(dtype)), expected)


def test_non_numeric_cell_in_a_frame_is_rejected():
    frame = PLAIN.astype(object)
    frame.loc[7, "b"] = "lost"
    with pytest.raises(ds.InputError, match="index 7, column 'b': 'lost'"):
        build_dataset(frame)
    assert build_dataset(ds.read(frame, missing="lost")).n == 60


def test_the_frame_is_neither_changed_nor_shared():
    frame = np.exp(PLAIN / 10)
    before = frame.copy()
    build_dataset(ds.read(frame, log="a", rank_normal="b"))
    pd.testing.assert_frame_equal(frame, before)
    assert not np.shares_memory(build_dataset(frame, needs_rows=True).samples[0].rows, frame.a)


def test_log():
    frame = np.exp(PLAIN).assign(sex=FULL.sex)
    pd.testing.assert_frame_equal(read_values(frame, log=True, exogenous="sex")[list(PLAIN)], PLAIN)
    frame.loc[9, "c"] = 0
    with pytest.raises(ds.InputError, match="index 9, column 'c': `log` needs values above 0"):
        read_values(frame, log=["c"])


def test_rank_normal_shares_ties_and_ignores_monotone_changes():
    frame = PLAIN.round()
    expected = stats.norm.ppf((stats.rankdata(frame, axis=0) - 3 / 8) / (60 + 1 / 4))
    np.testing.assert_allclose(read_values(frame**3, rank_normal=True), expected)


def test_two_level_covariates(to_source):
    frame = FULL.assign(drug=np.where(FULL.smokes, "None", "aspirin"))
    table = ds.read(to_source(frame), exogenous=["sex", "smokes", "drug"])
    dataset = build_dataset(table, ["a", "sex", "drug"], needs_rows=True)
    coded = np.column_stack([FULL.sex == "M", ~FULL.smokes])
    np.testing.assert_array_equal(dataset.samples[0].rows[:, 1:], coded)
    assert dataset.forbidden[0].tolist() == [False, True, True]
    assert not dataset.forbidden[:, 0].any()
    assert "'sex' is coded 0 for 'F' and 1 for 'M'." in dataset.notes
    with pytest.raises(ds.InputError, match=r"'site'.*two levels"):
        build_dataset(ds.read(to_source(frame), exogenous="site"))


@pytest.mark.parametrize("separately", [False, True])
def test_batches_add_up_to_the_table(separately):
    frame = FULL[["a", "b", "c", "sex"]].sort_values("sex").assign(c=np.exp(PLAIN.c))
    frame.loc[[3, 20], "a"] = np.nan
    options = {"exogenous": "sex", "rank_normal": "b", "log": "c"}
    table = ds.read(frame, **options)
    parts = (ds.read(frame[start : start + 7], **options) for start in range(0, 60, 7))
    builder = DatasetBuilder(view=DataView(needs_rows=True))
    for batch in parts if separately else table.batches(7):
        builder.add_batch(batch, 50 - builder.n)
    expected = build_dataset(ds.read(frame.dropna()[:50], **options), needs_rows=True)
    np.testing.assert_allclose(builder.build_dataset().samples[0].rows, expected.samples[0].rows)
    with pytest.raises(ds.InputError, match="same `log`"):
        builder.add_batch(frame)


def mask_at_random(frame, missing_fraction):
    return frame.mask(np.random.default_rng(2).random(frame.shape) < missing_fraction)


@pytest.mark.parametrize("missing_fraction", [0, 0.1])
@pytest.mark.parametrize("value", [0, 0.1, 1e9 + 0.1])
def test_constant_column_is_rejected_only_in_use(value, missing_fraction):
    frame = mask_at_random(PLAIN.assign(fixed=value), missing_fraction)
    with pytest.raises(ds.InputError, match=r"Constant.*'fixed'"):
        build_dataset(frame)
    assert build_dataset(frame, ["a", "b"]).names == ("a", "b")


@pytest.mark.parametrize(("p", "missing_fraction"), [(5, 0), (5, 0.1), (26, 0), (26, 0.2)])
@pytest.mark.parametrize("seed", range(3))
def test_collinear_sum_is_rejected_in_any_column_order(p, missing_fraction, seed):
    frame = generate_correlated_frame(n=200, p=p, seed=seed)
    frame = frame.assign(total=frame.a + frame.b + frame.d).sample(
        frac=1, axis=1, random_state=seed
    )
    with pytest.raises(ds.InputError, match="collinear") as error:
        build_dataset(mask_at_random(frame, missing_fraction))
    assert {name for name in frame if repr(name) in str(error.value)} == {"a", "b", "d", "total"}


def test_with_few_rows_only_copies_are_rejected():
    wide = generate_correlated_frame(n=8, p=20)
    assert build_dataset(wide).n == 8
    with pytest.raises(ds.InputError, match="'c', 'copy' are exactly collinear"):
        build_dataset(wide.assign(copy=3 - 2 * wide.c))


def test_values_too_large_to_square_are_rejected():
    with pytest.raises(ds.InputError, match="'b' are too large"):
        build_dataset(PLAIN.assign(b=PLAIN.b * 1e200))
