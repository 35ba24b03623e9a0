"""A graph that names a column of group numbers adjusts for the groups, not for the numbers."""

import numpy as np
import pandas as pd
import pytest

import dagscore as ds

CONFOUNDED = "school -> hours; school -> score"


def generate_pupils(school_count=40, size=25):
    """`hours` and `score` share a school effect, and neither causes the other."""
    rng = np.random.default_rng(0)
    school = rng.permutation(np.repeat(np.arange(school_count), size))
    hours, score = rng.normal(size=school_count)[school] + rng.normal(size=(2, len(school)))
    return pd.DataFrame({"school": school, "hours": hours, "score": score})


def test_effect_equals_that_of_text_labels():
    pupils, roles = generate_pupils(), {"exposure": "hours", "outcome": "score"}
    graph = f"{CONFOUNDED}; hours -> score"
    effect = ds.estimate_effect(pupils, graph, **roles)
    labeled = pupils.assign(school=[f"s{number:02}" for number in pupils["school"]])
    assert effect.estimate == pytest.approx(ds.estimate_effect(labeled, graph, **roles).estimate)
    assert effect.low < 0 < effect.high


def test_compare_and_check_find_no_edge_within_groups():
    pupils = generate_pupils()
    result = ds.compare(pupils, {"null": CONFOUNDED, "edge": f"{CONFOUNDED}; hours -> score"})
    assert (result.best, result.types["school"]) == ("null", "nominal")
    assert ds.check_graph(pupils, CONFOUNDED).is_consistent is not False


def test_years_of_school_stay_a_quantity():
    pupils = generate_pupils()
    pupils[["hours", "score"]] = np.random.default_rng(1).normal(pupils[["school", "school"]] / 10)
    assert ds.check_graph(pupils, CONFOUNDED).types["school"] == "continuous"


def test_too_many_groups_are_refused_with_the_fix():
    with pytest.raises(ds.InputError, match="Leave it out of the graph"):
        ds.check_graph(generate_pupils(300, 4), CONFOUNDED)
