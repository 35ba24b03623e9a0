"""Inference of types and levels from every source, and the options `types` and `weights`."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dagscore as ds
from dagscore.data.block import Block
from dagscore.data.row_filter import RowFilter
from dagscore.io import limits
from typed_priors import CategoryPrior, RowPrior, SquaresPrior, build_typed_dataset, decode_rows

rng = np.random.default_rng(0)
ROW_COUNT = 120
MIXED = pd.DataFrame(
    {
        "age": rng.normal(50, 10, ROW_COUNT).round(1),
        "smokes": rng.random(ROW_COUNT) < 0.4,
        "died": rng.integers(1, 3, ROW_COUNT),
        "rating": rng.choice([10, 20, 50], ROW_COUNT),
        "region": rng.choice(["north", "south", "far east"], ROW_COUNT),
        "pain": rng.choice(["none", "mild", "severe"], ROW_COUNT),
        "comment": [f"remark {i}" for i in range(ROW_COUNT)],
        "site_id": rng.choice(["s1", "s2", "s3"], ROW_COUNT),
        "country": "Chile",
    }
)
TYPES = {
    "age": "continuous",
    "smokes": "binary",
    "died": "binary",
    "rating": "ordinal",
    "region": "nominal",
    "pain": "nominal",
}


def write_table(frame, path):
    getattr(frame, f"to_{path.suffix[1:]}".replace("xlsx", "excel"))(path, index=False)
    return path


@pytest.mark.parametrize("suffix", [None, "csv", "xlsx", "parquet"])
def test_every_format_gives_the_same_types_and_labels(suffix, tmp_path):
    table = ds.read(write_table(MIXED, tmp_path / f"data.{suffix}") if suffix else MIXED)
    assert table.types == TYPES
    dataset = build_typed_dataset(table)
    assert dataset.schema.levels[1:4] == ((False, True), (1, 2), (10, 20, 50))
    assert dataset.schema.is_numeric == (True, False, True, True, False, False)
    assert "'comment' (free text or an id); 'site_id' (an id); 'country'" in dataset.notes[0]
    names = list(TYPES)[1:]
    (sample,) = build_typed_dataset(table, names=names).samples
    assert decode_rows(sample) == MIXED[names].to_dict("list")


@pytest.mark.parametrize("name", ["comment", "site_id"])
def test_named_free_text_or_id_is_refused(name):
    with pytest.raises(ds.InputError, match=f"'{name}'.*not a variable"):
        build_typed_dataset(MIXED, names=["age", name])


def test_gaussian_prior_keeps_numbers_and_excludes_text():
    dataset = build_typed_dataset(MIXED, "bge")
    assert dataset.types == {name: TYPES[name] for name in ("age", "died", "rating")}
    np.testing.assert_allclose(dataset.samples[0].means, MIXED[list(dataset.names)].mean())
    declared = ds.read(MIXED, types={"rating": "nominal"})
    assert build_typed_dataset(declared, "bge").names == ("age", "died")


def test_types_override_inference():
    types = {"pain": ["none", "mild", "severe", "worst"], "rating": "nominal", "died": "continuous"}
    table = ds.read(MIXED, types=types | {"site_id": "nominal"})
    assert table.types == TYPES | types | {"pain": "ordinal", "site_id": "nominal"}
    schema = build_typed_dataset(table, names=["pain", "rating"]).schema
    assert schema.levels == (("none", "mild", "severe", "worst"), (10, 20, 50))
    assert not any(schema.is_numeric)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": {"pain": "ordinal"}}, "order is unknown"),
        ({"types": {"pain": "binary"}}, "has 3 levels"),
        ({"types": {"pain": ["none", "mild"]}}, "lack 'severe'"),
        ({"types": {"rating": [10, 20]}}, "lack '50'"),
        ({"types": {"pain": "continuous"}}, "is not a number"),
        ({"types": {"pain": "text"}}, "got 'text'"),
        ({"types": {"pian": "nominal"}}, "Did you mean 'pain'"),
        ({"types": {"rating": "nominal"}, "log": "rating"}, "rating"),
        ({"weights": "age"}, "non-negative integers"),
    ],
)
def test_invalid_declaration_is_refused(options, message):
    with pytest.raises(ds.InputError, match=message):
        build_typed_dataset(ds.read(MIXED, **options))


def test_categorical_dtype_gives_the_order_of_its_used_levels():
    order = ["none", "mild", "unused", "severe"]
    frame = pd.DataFrame(
        {
            "pain": pd.Categorical(MIXED["pain"], order, ordered=True),
            "rating": pd.Categorical(MIXED["rating"], [50, 10, 20]),
        }
    )
    (sample,) = build_typed_dataset(frame).samples
    assert sample.types == ("ordinal", "nominal")
    assert sample.levels == (("none", "mild", "severe"), (50, 10, 20))
    assert decode_rows(sample) == frame.to_dict("list")


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_are_levels_if_they_cover_the_column(suffix, tmp_path):
    labels = {"rating": {10: "low", 20: "mid", 50: "high"}, "died": {1: "no"}}
    path = str(tmp_path / f"data.{suffix}")
    getattr(pyreadstat, f"write_{suffix}")(MIXED[list(labels)], path, variable_value_labels=labels)
    assert build_typed_dataset(path).schema.levels == (("low", "mid", "high"), (1, 2))
    assert build_typed_dataset(path, "bge").samples[0].means[0] == pytest.approx(
        MIXED.rating.mean()
    )


def test_spellings_of_a_word_are_one_level_but_genotypes_differ():
    frame = pd.DataFrame({"a": ["Yes", "yes ", "no", "No"] * 9, "b": ["AA", "Aa", "aa"] * 12})
    dataset = build_typed_dataset(frame)
    assert dataset.schema.levels == (("No", "Yes"), ("AA", "Aa", "aa"))
    assert "In 'a', 'Yes', 'yes' are one level." in dataset.notes


def test_stray_word_in_a_numeric_column_is_refused_with_its_row():
    frame = MIXED.astype({"rating": object})
    frame.loc[7, "rating"] = "refused"
    with pytest.raises(ds.InputError, match="index 7, column 'rating': 'refused'"):
        build_typed_dataset(frame)


def test_prior_refuses_a_type_and_takes_integer_codes():
    with pytest.raises(ds.InputError, match=r"'age' \(continuous\)"):
        build_typed_dataset(MIXED, CategoryPrior)
    frame = pd.DataFrame({"code": np.arange(ROW_COUNT) * 7 % 30, "constant": 4})
    assert ds.read(frame).types["code"] == "continuous"
    assert list(map(len, build_typed_dataset(frame, CategoryPrior).schema.levels)) == [30, 1]


def test_level_limit():
    frame = pd.DataFrame({"a": ["x", "y"] * 600, "town": [f"t{i % 300}" for i in range(1200)]})
    with pytest.raises(ds.InputError, match="'town' has more than 255 levels"):
        build_typed_dataset(frame, CategoryPrior)
    dataset = build_typed_dataset(ds.read(frame, group=False), SquaresPrior)
    assert "'town' (more than 255 levels)" in dataset.notes[0]


@pytest.mark.parametrize("prior", [RowPrior, SquaresPrior])
@pytest.mark.parametrize("max_cache_bytes", [0, 10**9])
def test_streamed_sorted_file_matches_frame(prior, max_cache_bytes, tmp_path, monkeypatch):
    frame = MIXED[list(TYPES)].sort_values(["region", "rating"], ascending=False)
    (expected,) = build_typed_dataset(frame, prior).samples
    monkeypatch.setattr(limits, "CHUNK_CELLS", 60)
    monkeypatch.setattr("dagscore.data.scan.MAX_CACHE_BYTES", max_cache_bytes)
    table = ds.read(write_table(frame, tmp_path / "data.csv"))
    assert table.rows.stream
    (sample,) = build_typed_dataset(table, prior).samples
    assert sample.levels == expected.levels
    np.testing.assert_allclose(sample.means, expected.means)
    np.testing.assert_allclose(sample.correlation, expected.correlation, atol=1e-12)


def test_transforms_skip_categories():
    (sample,) = build_typed_dataset(ds.read(MIXED[["age", "pain"]], log=True)).samples
    assert sample.types == ("continuous", "nominal")
    np.testing.assert_allclose(sample.rows[:, 0], np.log(MIXED["age"]))


@settings(max_examples=10, deadline=None)
@given(st.permutations(["x", "y", "z"]))
def test_association_is_cramers_v_under_any_labels(labels):
    from scipy.stats.contingency import association

    frame = MIXED[["region", "pain"]].replace(
        dict(zip(("none", "mild", "severe"), labels, strict=True))
    )
    expected = association(pd.crosstab(frame["region"], frame["pain"]))
    assert build_typed_dataset(frame).association[0, 1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("prior", ["bge", "dp", RowPrior, SquaresPrior])
@pytest.mark.parametrize("missing_rate", [0, 0.05])
@pytest.mark.parametrize("options", [{}, {"rank_normal": "age"}, {"interventions": "set"}])
def test_weights_equal_repeated_rows(prior, missing_rate, options):
    generator = np.random.default_rng(1)
    frame = MIXED[["age", "rating", "region"]]
    frame = frame.mask(generator.random(frame.shape) < missing_rate)
    frame = frame.assign(set=["rating", "none"] * 60) if "interventions" in options else frame
    counts = generator.integers(0, 5, ROW_COUNT)
    weighted = build_typed_dataset(ds.read(frame.assign(n=counts), weights="n", **options), prior)
    rows = frame.loc[frame.index.repeat(counts)]
    repeated = build_typed_dataset(ds.read(rows, group=False, time=False, **options), prior)
    assert weighted.n == repeated.n
    assert set(repeated.notes[1:]) <= set(weighted.notes)
    np.testing.assert_array_equal(weighted.row_subsample, repeated.row_subsample)
    for sample, expected in zip(weighted.samples, repeated.samples, strict=True):
        assert sample.n == expected.n
        np.testing.assert_allclose(sample.sds, expected.sds, rtol=1e-5)
        np.testing.assert_allclose(sample.correlation, expected.correlation, atol=1e-5)


@pytest.mark.parametrize("prior", ["bge", RowPrior, SquaresPrior])
def test_large_weights_are_not_expanded(prior):
    frame = pd.DataFrame(
        {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "n": np.array([4, 1, 1, 4]) * 10**9}
    )
    (sample,) = build_typed_dataset(ds.read(frame, weights="n"), prior).samples
    assert sample.n == 10**10
    assert sample.correlation[0, -1] == pytest.approx(0.6)
    with pytest.raises(ds.InputError, match="Numbers to hold in memory"):
        build_typed_dataset(ds.read(frame, weights="n"), "dp")


@settings(max_examples=20, deadline=None)
@given(st.integers(0, 14), st.booleans())
def test_row_limit_splits_a_weighted_row(max_rows, keeps_incomplete_rows):
    values = np.array([[1, 1], [np.nan, 2], [np.nan, np.nan], [4, 4], [5, np.nan]])
    block = Block(values, weights=np.array([2, 3, 1, 4, 2]))
    (repeated,) = block.repeat_rows()
    filters = [RowFilter(keeps_incomplete_rows) for _ in range(2)]
    actual, expected = (
        f.filter_block(b, max_rows) for f, b in zip(filters, (block, repeated), strict=True)
    )
    np.testing.assert_array_equal(actual.values.repeat(actual.get_weights(), 0), expected.values)
    assert expected.row_count == min(max_rows, 11 if keeps_incomplete_rows else 6)
    assert filters[0].format_notes("ab", 1) == filters[1].format_notes("ab", 1)
