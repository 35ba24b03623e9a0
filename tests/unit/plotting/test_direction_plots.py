"""The plots of `direction`."""

import numpy as np
from matplotlib import pyplot

import dagscore as ds
from cause_effect_pairs import simulate_skewed_pair


def test_the_plot_shows_rounded_values_as_they_are():
    frame = (3 * simulate_skewed_pair()).round()
    collections = ds.direction(frame, "x", "y").plot().axes[0].collections
    points = next(
        each.get_offsets() for each in collections if len(each.get_offsets()) == len(frame)
    )
    np.testing.assert_allclose(points, frame, atol=1e-9)
    pyplot.close("all")


def test_the_plot_shows_numbers_and_not_level_codes_beside_a_text_covariate():
    frame = (10 * simulate_skewed_pair(100).round()).assign(site=["a", "b"] * 50)
    prior = {"name": "dp", "forms": "linear", "budget": 4}
    data = ds.direction(frame, "x", "y", "site", prior=prior).plot_data
    points = next(each.points for each in data.values() if each.cause == "x")
    np.testing.assert_allclose(points[0], frame.x)
    assert np.abs(points[1] - frame.y).mean() < 0.2 * frame.y.std()
