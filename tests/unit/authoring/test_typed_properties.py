"""`check_prior` on priors for categories, priors that resolve and priors that embed."""

import runpy
from dataclasses import replace

import numpy as np
import pytest

import dagscore as ds
from dagscore.plugin import Prior, Resolution, Traits
from dagscore.priors.registry import resolve_prior


@pytest.fixture(scope="module")
def k2(tmp_path_factory):
    root = ds.new_plugin("k-two", tmp_path_factory.mktemp("plugin"), discrete=True)
    return runpy.run_path(root / "dagscore_k_two" / "__init__.py")["KTwoPrior"]


def list_failures(prior, data=None):
    results = ds.check_prior(prior, data).checks
    return {result.name: result.detail for result in results if result.status == "failed"}


def test_discrete_template_passes_and_equals_pgmpys_k2(k2):
    from pgmpy.structure_score import K2

    data = ds.simulate("a -> c; b -> c", types={"a": "binary", "b": "binary", "c": "nominal"})
    assert not list_failures(k2) and not list_failures(k2, data)
    expected = K2(data).local_score("c", ("a", "b"))
    assert ds.Score(data, k2()).local_score("c", ["a", "b"]) == pytest.approx(expected)


def test_a_prior_for_binary_variables_is_checked_on_them(k2):
    class BinaryOnly(k2):
        traits = Traits(variable_types=frozenset({"binary"}))

    assert not list_failures(BinaryOnly)


def test_k2_is_not_score_equivalent(k2):
    class Overclaiming(k2):
        traits = replace(k2.traits, score_equivalent=True)

    assert set(list_failures(Overclaiming)) == {"score equivalence"}


def test_ignored_weights_fail(k2):
    class Unweighted(k2):
        traits = replace(k2.traits, accepts_weights=True)

        def log_evidence(self, sample, node, parents):
            return super().log_evidence(replace(sample, n=len(sample.rows)), node, parents)

    assert set(list_failures(Unweighted)) == {"weights"}


def test_family_wise_deletion_fails(k2):
    class Deleting(k2):
        traits = replace(k2.traits, accepts_missing=True)

        def log_evidence(self, sample, node, parents):
            rows = sample.rows[(sample.codes[:, [node, *parents]] >= 0).all(axis=1)]
            return super().log_evidence(replace(sample, rows=rows, n=len(rows)), node, parents)

    assert set(list_failures(Deleting)) == {"missing values"}


def test_each_prior_that_resolve_returns_is_checked(k2):
    class CodesAsNumbers(k2):
        def log_evidence(self, sample, node, parents):
            return super().log_evidence(sample, node, parents) - sample.codes[0, node]

    class Chooser(Prior):
        name = "chooser"

        def resolve(self, sample):
            if all(sample.levels):
                return Resolution(CodesAsNumbers(), "Every variable is categorical.")
            return resolve_prior("bge")

    failures = list_failures(Chooser)
    assert set(failures) == {"level order"} and "On categorical data" in failures["level order"]


@pytest.mark.parametrize(
    ("embed_rows", "is_valid"),
    [
        (lambda rows: 2 * rows, True),
        (lambda rows: rows - np.nanmean(rows, axis=0), False),
        (np.nan_to_num, False),
    ],
)
def test_an_embedding_must_map_each_row_and_keep_nan(embed_rows, is_valid):
    class Embedded(Prior):
        name = "embedded"
        traits = Traits(needs_rows=False, variable_types=frozenset({"continuous"}))

        @property
        def block_sizes(self):
            return (1, 1, 1, 1)

        def embed(self, rows):
            return embed_rows(rows)

        def bind(self, sample):
            return resolve_prior("bge").bind(sample)

    assert set(list_failures(Embedded)) == (set() if is_valid else {"embedding"})
