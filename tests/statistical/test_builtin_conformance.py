"""Every built-in prior passes `check_prior`."""

import pytest

import dagscore as ds
from dagscore.priors.interface import Prior
from dagscore.priors.registry import get_registry

BUILT_IN = [
    name
    for name, prior in get_registry().get_classes(Prior).items()
    if prior.__module__.startswith("dagscore_plugins")
]


@pytest.mark.parametrize(
    "prior",
    [
        *BUILT_IN,
        {"name": "moment", "h": 2},
        {"name": "moment", "h": 2, "base": "bge"},
        {"name": "bge", "standardize": False},
    ],
    ids=str,
)
def test_builtin_prior_passes(prior):
    report = ds.check_prior(prior)
    report.assert_passed()
    assert report.families_per_second > 0
