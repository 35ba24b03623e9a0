from pathlib import Path

from common import generate_correlated_frame
from dagscore.experiments.document import read_document
from dagscore.experiments.templates import write_template


def test_paths_are_stored_relative_to_the_template(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generate_correlated_frame().to_csv("data.csv", index=False)
    Path("path.dot").write_text("digraph { a -> b }")
    graphs = {"file": "path.dot", "text": "a; b"}
    path = write_template({"file": "data.csv"}, "compare", graphs, None, Path("plans/e.yaml"))
    content = read_document(path).content
    assert content["data"] == {"file": "../data.csv"}
    assert content["graphs"] == {"file": "../path.dot", "text": "a; b"}


def test_a_plan_states_min_effect_only_if_it_is_given(tmp_path):
    generate_correlated_frame().to_csv(tmp_path / "data.csv", index=False)
    data = {"file": str(tmp_path / "data.csv")}
    given = write_template(data, "plan", None, None, tmp_path / "given.yaml", 0.2)
    default = write_template(data, "plan", None, None, tmp_path / "default.yaml")
    assert read_document(given).content["min_effect"] == 0.2
    assert "\n# min_effect: 0.1\n" in default.read_text()


def test_text_columns_count_as_variables(tmp_path):
    (tmp_path / "data.csv").write_text("smoker,region\n" + "yes,north\nno,south\nno,north\n" * 9)
    path = write_template(
        {"file": str(tmp_path / "data.csv")}, "compare", None, "bdeu", tmp_path / "e.yaml"
    )
    assert read_document(path).content["graphs"]["path"] == "smoker -> region"
