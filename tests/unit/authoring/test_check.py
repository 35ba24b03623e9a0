import json
import math
import random
from dataclasses import replace

import numpy as np
import pytest

import dagscore as ds
from common import load_reference_json, load_reference_table
from dagscore.plugin import Evidence, Fit, Kernel, Prior, Traits, compiled

GAUSSIAN = Traits(needs_rows=False, score_equivalent=True, gaussian_errors=True)
RANDOM = Traits(monte_carlo=True)


def compute_bic(sample, node, parents):
    if len(parents) > sample.n - 3:
        return -math.inf
    logs = [
        np.linalg.slogdet(sample.correlation[np.ix_(subset, subset)])[1]
        for subset in ([*parents, node], parents)
    ]
    fit = logs[0] - logs[1] + 2 * math.log(sample.sds[node]) + math.log(2 * math.pi * math.e)
    return -sample.n / 2 * fit - len(parents) / 2 * math.log(sample.n)


def build_prior(function, declared_traits=GAUSSIAN):
    class CustomPrior(Prior):
        name = "mine"
        traits = declared_traits

        def log_evidence(self, sample, node, parents):
            return function(sample, node, parents)

    return CustomPrior()


def build_shifted_prior(extra, declared_traits=GAUSSIAN):
    return build_prior(lambda *family: compute_bic(*family) + extra(*family), declared_traits)


def build_noisy_prior(actual_se, stated_se):
    def estimate_evidence(sample, node, parents):
        noise = sample.rng(node, parents).normal(0, actual_se)
        return Evidence(compute_bic(sample, node, parents) + noise, stated_se)

    return build_prior(estimate_evidence, RANDOM)


@compiled
def lookup_score(tables, numbers, node, parents):
    mask = 0
    for parent in parents:
        mask += 1 << parent
    return tables[0, node, mask] + (numbers[0] * parents[0] if len(parents) else 0.0)


@compiled
def lookup_changes(tables, numbers, node, parents, floor, out):
    mask = 0
    for parent in parents:
        mask += 1 << parent
    family_score = tables[0, node, mask]
    for other in range(len(out)):
        gain = tables[0, node, mask ^ (1 << other)] - family_score
        may_skip = numbers[2] > 0 or not mask >> other & 1
        out[other] = -np.inf if may_skip and gain <= floor else gain + numbers[1]
    return family_score


class Tabulated(Prior):
    """A kernel that looks up BIC, with one defect for each option."""

    name = "tabulated"
    traits = Traits(needs_rows=False)

    first_parent_bias: float = 0.0
    gain_error: float = 0.0
    skips_removals: bool = False
    is_compiled: bool = True

    def bind(self, sample):
        p = len(sample.names)
        sets = [[v for v in range(p) if mask >> v & 1] for mask in range(2**p)]
        table = [
            [0 if v in subset else compute_bic(sample, v, subset) for subset in sets]
            for v in range(p)
        ]
        numbers = [self.first_parent_bias, self.gain_error, self.skips_removals]
        score = lookup_score if self.is_compiled else lambda *arguments: lookup_score(*arguments)
        return Kernel(score, np.array([table]), np.array(numbers), lookup_changes)


class ShortResiduals(Prior):
    name = "short"

    def bind(self, sample):
        class Scorer:
            def __call__(self, node, parents):
                return compute_bic(sample, node, parents)

            def fit(self, node, parents):
                return Fit(residuals=np.zeros(3))

        return Scorer()


def get_nan_for_few_rows(sample, node, parents):
    return 0.0 if sample.n > 10 else math.nan


BROKEN = [
    ("finite values", "returned nan for 'a'", build_prior(lambda *family: math.nan)),
    ("finite values", "ZeroDivisionError", build_prior(lambda *family: 1 / 0)),
    ("finite values", "NoneType", build_prior(lambda *family: None)),
    ("finite values", "ruled out", build_prior(lambda *family: -math.inf)),
    ("awkward data", "as many rows as variables", build_shifted_prior(get_nan_for_few_rows)),
    ("seeds", "sample.rng", build_shifted_prior(lambda *family: random.random())),
    (
        "seeds",
        "declare monte_carlo",
        build_shifted_prior(lambda s, *family: s.rng(*family).random()),
    ),
    ("standard error", "stated error is 0.01", build_noisy_prior(0.1, 0.01)),
    ("standard error", "stated error is 0.", build_noisy_prior(0.1, 0.0)),
    ("standard error", "stated error is 5", build_noisy_prior(0.1, 5.0)),
    ("standard error", "no seed changes", build_prior(compute_bic, RANDOM)),
    ("standard error", "does not declare", build_prior(lambda *f: Evidence(compute_bic(*f), 0.1))),
    (
        "parent order",
        "columns reversed",
        build_shifted_prior(lambda s, node, parents: 0.01 * sum(parents)),
    ),
    ("parent order", "any order", Tabulated(first_parent_bias=0.01)),
    (
        "score equivalence",
        "do not declare score_equivalent",
        build_shifted_prior(lambda sample, node, parents: 0.01 * len(parents) * sample.sds[node]),
    ),
    (
        "rows against summary",
        "declare needs_rows",
        build_shifted_prior(lambda sample, node, parents: sample.rows[0, node]),
    ),
    (
        "density",
        "subtract n·log(sd)",
        build_shifted_prior(
            lambda s, node, _: s.n * math.log(s.sds[node]), replace(GAUSSIAN, proper=True)
        ),
    ),
    ("compiled calls", "dagscore.plugin.compiled", Tabulated(is_compiled=False)),
    ("one-parent changes", "adding 'b'", Tabulated(gain_error=0.01)),
    ("one-parent changes", "removing", Tabulated(skips_removals=True)),
    ("capabilities", "`residuals`", ShortResiduals()),
    (
        "known graph",
        "Higher must be better",
        build_prior(lambda *family: -max(compute_bic(*family), -1e9)),
    ),
    (
        "known graph",
        "must cost",
        build_shifted_prior(lambda s, node, parents: len(parents) * math.log(s.n)),
    ),
]


@pytest.mark.parametrize(
    ("prior", "check"),
    [
        (build_prior(compute_bic, replace(GAUSSIAN, proper=True)), "density"),
        (build_noisy_prior(0.1, 0.1), "standard error"),
        (Tabulated(), "one-parent changes"),
    ],
)
def test_unbroken_prior_passes(prior, check):
    report = ds.check_prior(prior)
    assert report
    assert {each.name: each.status for each in report.checks}[check] == "passed"


@pytest.mark.parametrize(
    ("check", "expected_text", "prior"), BROKEN, ids=[case[0] for case in BROKEN]
)
def test_broken_prior_fails_with_a_fix(check, expected_text, prior):
    report = ds.check_prior(prior)
    assert not report
    first = report.failures[0]
    assert first.name == check
    assert expected_text in f"{first.detail} {first.fix}"
    with pytest.raises(AssertionError, match=f"FAILED +{check}"):
        report.assert_passed()


def test_prior_that_names_variables_is_checked_on_given_data():
    prior = {"name": "conjugate", "study": load_reference_json("conjugate_moment.json")["study"]}
    assert "check with data" in ds.check_prior(prior).failures[0].fix
    ds.check_prior(prior, load_reference_table("hypertension.csv")).assert_passed()


def test_report_converts_to_text_and_json():
    report = ds.check_prior({"name": "bic", "penalty": 2})
    assert str(report).startswith("bic (penalty=2.0) passes.")
    assert "families a second" in str(report)
    stored = json.loads(json.dumps(report.to_dict()))
    assert stored["passed"] is True
    assert [check["name"] for check in stored["checks"]] == [each.name for each in report.checks]


def test_unknown_prior_is_rejected():
    with pytest.raises(ds.InputError, match="Did you mean 'bge'"):
        ds.check_prior("bgee")
