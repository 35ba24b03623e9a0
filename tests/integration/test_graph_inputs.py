"""Graph and knowledge files through Python, YAML and the command line."""

import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import dagscore as ds
from dagscore.io import graph_writers

KNOWLEDGE = "/knowledge\naddtemporal\n1* a b\n2 c\nforbiddirect\nrequiredirect\na c\n"


@pytest.fixture
def directory(tmp_path):
    ds.simulate("a -> b -> c", n=200, weights=1).to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "chain.dot").write_text("digraph { a -> b -> c }")
    (tmp_path / "knowledge.txt").write_text(KNOWLEDGE)
    return tmp_path


def run_command(*arguments):
    command = [sys.executable, "-m", "dagscore", *arguments, "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def test_saved_graphs_read_back(directory):
    learned = ds.learn(directory / "data.csv")
    for name in ("graph.dot", "graph.dagitty"):
        graph = ds.read_graph(learned.save(directory / name))
        assert set(graph.edges) == set(learned.graph.edges) > set(learned.dag.edges)
    for source in (
        learned.save(directory / "g.graphml"),
        learned.save(directory / "g.csv"),
        learned.edges,
    ):
        assert set(ds.read_graph(source).edges) == set(learned.dag.edges)


@pytest.mark.parametrize(
    "graphs", [{"chain": "chain.dot", "other": "[a][b][c|a]"}, ["chain.dot", "a -> c"]]
)
def test_experiment_resolves_graph_files_and_detects_edits(directory, graphs):
    experiment = {"format": 1, "kind": "compare", "data": "data.csv", "graphs": graphs}
    (directory / "study.yaml").write_text(json.dumps(experiment))
    ds.run(directory / "study.yaml", directory / "out", workers=1)
    stored = (directory / "out/results.json").read_text()
    assert "a -> b; b -> c" in stored
    (directory / "chain.dot").write_text("digraph { c -> b -> a }")
    with pytest.raises(ds.InputError, match="results for other settings"):
        ds.run(directory / "study.yaml", directory / "out", workers=1)
    ds.run(directory / "study.yaml", directory / "edited", workers=1)
    assert "c -> b; b -> a" in (directory / "edited/results.json").read_text()


@pytest.mark.parametrize("flag", ["--tiers", "--knowledge"])
def test_tetrad_knowledge_applies_in_every_interface(directory, flag):
    data, path, expected = (
        directory / "data.csv",
        directory / "knowledge.txt",
        {("a", "c"), ("b", "c")},
    )
    for knowledge in (path, str(path), {"tiers": path}):
        assert set(ds.learn(data, knowledge=knowledge).dag.edges) == expected
    assert set(map(tuple, run_command("learn", data, flag, path)["dag"])) == expected
    setting = "knowledge.txt" if flag == "--knowledge" else {"tiers": "knowledge.txt"}
    experiment = {"format": 1, "kind": "learn", "data": "data.csv", "knowledge": setting}
    (directory / "study.yaml").write_text(json.dumps(experiment))
    ds.run(directory / "study.yaml", directory / "out", workers=1)
    assert set(ds.read_graph(directory / "out/edges.csv").edges) == expected


def test_command_line_takes_graph_files_and_text(directory):
    graphs = [f"chain = {directory / 'chain.dot'}", 'dag { a [pos="0,1"] a -> c }']
    assert run_command("compare", directory / "data.csv", *graphs)["best"] == "chain"


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_renders_every_name():
    names = [
        "%fat",
        "%3",
        "a&lt;b",
        'say "no"',
        "back\\",
        r"\N",
        r"a\nb",
        "node",
        "a:b",
        "<b>",
        "CO₂",
    ]
    text = graph_writers.format_dot(names, ({(0, 1), (4, 8)}, {(2, 3)}))
    svg = subprocess.run(["dot", "-Tsvg"], input=text.encode(), capture_output=True, check=True)
    rendered = ElementTree.fromstring(svg.stdout).findall(".//{*}text")
    assert sorted(element.text for element in rendered) == sorted(names)
