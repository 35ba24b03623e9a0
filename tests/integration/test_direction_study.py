"""The simulation study in experiments/path-direction.yaml."""

from pathlib import Path

import yaml

import dagscore as ds
from dagscore.experiments.kinds.direction import DirectionCell

STUDY = Path(__file__).parents[2] / "experiments" / "path-direction.yaml"


def test_the_published_study_is_reproduced(tmp_path):
    study = yaml.safe_load(STUDY.read_text()) | {"replicates": 2}
    summary = ds.run(study, tmp_path, workers=1).tables()["summary"]
    assert summary["published"].tolist() == [87, 92, 78, 72, 85, 42, 42]
    assert summary["times_right"].tolist() == [2, 2, 2, 2, 2, 2, 0]


def test_an_experiment_has_the_default_prior_of_direction():
    cell = DirectionCell.model_validate({"x": "a", "y": "b", "simulate": {"graph": "a -> b"}})
    assert cell.prior.name == "dp"
