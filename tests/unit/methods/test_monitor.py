import itertools

import pytest

import dagscore as ds
from common import GAUSSIAN_PRIORS, LINEAR_MOMENT
from dagscore.plugin import Prior, Resolution
from dagscore_plugins.bge import BGe

NESTED = {"null": "a -> b -> c", "direct": "a -> b -> c; a -> c"}
UNREACHABLE_THRESHOLDS = (0, 1)


@pytest.mark.parametrize("prior", GAUSSIAN_PRIORS)
def test_each_look_is_compare_on_the_rows_so_far(prior):
    data = ds.simulate("a -> b -> c", n=95) + 1e6
    result = ds.monitor(data, NESTED, prior, thresholds=UNREACHABLE_THRESHOLDS, batch=20)
    assert result.looks.index.tolist() == [20, 40, 60, 80, 95]
    for n, probabilities in result.looks.iterrows():
        expected = ds.compare(data[:n], NESTED, prior).table["probability"]
        assert probabilities.tolist() == pytest.approx(expected.tolist(), abs=1e-9)


@pytest.mark.parametrize("truth", list(NESTED))
def test_it_stops_at_the_first_look_outside_and_draws_no_further_batch(truth):
    batches = ds.random_model(NESTED[truth], weights=1).batches(itertools.repeat(25))
    drawn = []
    stream = (drawn.append(b) or b for b in batches)
    result = ds.monitor(stream, NESTED, LINEAR_MOMENT, min_effect=0)
    assert result.decision == truth
    assert result.n == 25 * len(drawn)
    inside = result.looks["null"].between(0.05, 0.95).tolist()
    assert inside == [True] * (len(drawn) - 1) + [False]


def test_max_n_truncates_a_batch_and_leaves_it_undecided():
    data = ds.simulate("a -> b -> c", n=100)
    result = ds.monitor(data, NESTED, thresholds=UNREACHABLE_THRESHOLDS, batch=30, max_n=70)
    assert (result.n, result.stopped) == (70, False)
    assert result.verdict.startswith("Cannot tell after 70 rows")
    assert result.table.to_numpy() == pytest.approx(ds.compare(data[:70], NESTED).table.to_numpy())


def test_many_candidates_are_pooled_with_their_equivalents():
    data = ds.simulate("a -> b -> c", n=5000, weights=0.7)
    result = ds.monitor(data, "all", batch=100)
    assert len(result.comparison.supported) == 3
    assert result.looks.iloc[-1].max() < 0.34


def test_equivalent_candidates_end_an_endless_stream():
    batches = ds.random_model("a -> b").batches(itertools.repeat(10))
    result = ds.monitor(batches, ["a -> b", "b -> a"], "moment")
    assert not result.stopped
    assert "equivalent" in result.verdict


def test_rows_one_at_a_time_and_summaries_are_batches_too():
    data = ds.simulate("a -> b -> c", n=40)
    expected = ds.compare(data, NESTED).table.to_numpy()
    halves = [
        ds.Summary(20, h.columns, h.corr(), h.mean(), h.std()) for h in (data[:20], data[20:])
    ]
    for batches in (halves, [data[i : i + 1] for i in range(40)]):
        assert ds.monitor(
            batches, NESTED, thresholds=UNREACHABLE_THRESHOLDS
        ).table.to_numpy() == pytest.approx(expected)


def test_only_a_prior_from_a_study_is_called_fixed():
    data = ds.simulate("a -> b -> c", n=80)
    assert "rescaled at each look" in ds.monitor(data, NESTED).notes[-1]
    assert not ds.monitor(data[:40], NESTED, {"name": "conjugate", "study": data[40:]}).notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thresholds": (0.95, 0.05)}, "lower first"),
        ({"max_n": 0}, "max_n"),
        ({"batch": 1.5}, "batch"),
    ],
)
def test_invalid_arguments_are_named(options, message):
    with pytest.raises(ds.InputError, match=message):
        ds.monitor(ds.simulate("a -> b -> c"), NESTED, **options)


def test_data_that_stay_degenerate_are_refused():
    with pytest.raises(ds.InputError, match=r"Constant.*'b'"):
        ds.monitor(ds.simulate("a -> b -> c", n=50).assign(b=1.0), NESTED)
    with pytest.raises(ds.InputError, match="no batch"):
        ds.monitor([], NESTED)


def test_nothing_is_decided_before_min_n():
    rows = ds.simulate("a -> b", n=200, weights=1)
    assert ds.monitor(rows, ["a -> b", "a; b"], "linear").n < 100
    late = ds.monitor(rows, ["a -> b", "a; b"], "linear", min_n=95)
    assert (late.n, late.decision) == (100, "a -> b")
    with pytest.raises(ds.InputError, match="above max_n"):
        ds.monitor(rows, ["a -> b", "a; b"], min_n=95, max_n=50)


def test_a_graph_too_large_for_the_rows_is_not_thereby_refuted():
    rows = ds.simulate("a -> b -> c; a -> c", n=100, weights=1)
    graphs = {"null": "a -> b -> c", "direct": "a -> b -> c; a -> c"}
    with pytest.raises(ds.InputError, match="cannot score 'direct' on 4 rows"):
        ds.compare(rows.head(4), graphs, "fractional")
    result = ds.monitor(rows, graphs, "fractional", batch=2)
    assert result.looks.index[0] == 6
    assert result.decision == "direct"


def test_a_matrix_counts_as_rows():
    rows = ds.simulate([(0, 1)], n=50)
    graphs = ["0 -> 1", "0; 1"]
    assert ds.monitor(rows.to_numpy(), graphs).to_dict() == ds.monitor(rows, graphs).to_dict()


def test_an_endless_stream_ends_if_every_candidate_lacks_a_real_edge():
    batches = ds.random_model(NESTED["direct"], weights=0.6).batches(itertools.repeat(50))
    result = ds.monitor(itertools.islice(batches, 200), ["a -> b -> c", "b <- a -> c"], "bge")
    assert result.decision is None
    assert result.n < 10_000
    assert "which the data show" in result.verdict


def test_a_dependence_on_barely_more_rows_than_parents_is_not_established():
    graphs = {"null": "a -> c <- b", "direct": "a -> c <- b; d -> c"}
    correlation = [[1], [0, 1], [0, 0, 1], [0, 0, 0.99, 1]]
    few, more = (ds.Summary(n, list("abcd"), correlation) for n in (7, 15))
    result = ds.monitor(few, graphs, "bge", prior_odds={"direct": 10})
    assert result.looks["direct"].item() > 0.95
    assert result.decision is None
    assert "too few to establish d -> c" in result.verdict
    assert ds.monitor(more, graphs, "bge").decision == "direct"


@pytest.fixture
def resolving_prior():
    """A prior that resolves to bge, and the list of the row counts on which it did."""
    row_counts = []

    class Resolving(Prior):
        name = "resolving"

        def resolve(self, sample):
            row_counts.append(sample.n)
            return Resolution(BGe(), "It always chooses bge.")

    return Resolving(), row_counts


@pytest.mark.parametrize(
    ("n", "options", "expected"),
    [(900, {}, 500), (900, {"resolve_n": 45}, 50), (900, {"max_n": 75}, 75), (120, {}, 120)],
)
def test_the_prior_is_resolved_once_at_the_first_look(resolving_prior, n, options, expected):
    prior, row_counts = resolving_prior
    data = ds.simulate("a -> b -> c", n=n)
    result = ds.monitor(data, NESTED, prior, thresholds=UNREACHABLE_THRESHOLDS, **options)
    assert row_counts == [expected]
    assert result.looks.index[0] == expected
    assert "It always chooses bge." in result.notes
    assert result.types == dict.fromkeys("abc", "continuous")
    last_look = ds.compare(data[: result.n], NESTED, "bge")
    assert result.table.to_numpy() == pytest.approx(last_look.table.to_numpy())


def test_resolution_waits_for_a_column_to_vary(resolving_prior):
    data = ds.simulate("a -> b -> c", n=1100)
    data.loc[:599, "a"] = 0.0
    result = ds.monitor(data, NESTED, resolving_prior[0], thresholds=UNREACHABLE_THRESHOLDS)
    assert result.looks.index[0] == 1000


def test_candidates_whose_priors_resolve_to_one_are_equivalent(resolving_prior):
    graphs = {"one": "a -> b", "other": {"graph": "b -> a", "prior": resolving_prior[0]}}
    assert "equivalent" in ds.compare(ds.simulate("a -> b"), graphs, "bge").verdict
