import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

import dagscore as ds
from common import generate_correlated_frame
from dagscore.cli import main


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    generate_correlated_frame().to_csv("data.csv", index=False)

    def run_command(*arguments, status=0):
        with pytest.raises(SystemExit) as exit_info:
            main(list(arguments))
        printed = capsys.readouterr()
        assert (exit_info.value.code or 0) == status, printed.err
        return printed.err if status == 2 else printed.out

    return run_command


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "dagscore", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "compare" in run.stdout
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert not imported & {"numpy", "pandas", "numba", "pgmpy", "matplotlib", "pydantic"}


@pytest.mark.parametrize("command", ["compare", "monitor"])
def test_graph_arguments_give_the_python_result(cli, command):
    flags = ["--prior", "{name: moment, h: 2}", "--prior-odds", "1,3", "--json"]
    printed = cli(command, "data.csv", "null = a -> b; c", "a -> b -> c", *flags)
    graphs = {"null": "a -> b; c", "a -> b -> c": "a -> b -> c"}
    expected = getattr(ds, command)(
        "data.csv", graphs, {"name": "moment", "h": 2}, prior_odds=[1, 3]
    )
    assert json.loads(printed) == expected.to_dict()


@pytest.mark.parametrize("command", ["learn", "posterior"])
def test_knowledge_and_reading_flags_give_the_python_result(cli, command):
    flags = ["--tiers", "d; a, b", "--required", "b -> a", "--exclude", "c", "--rank-normal", "all"]
    printed = cli(command, "data.csv", *flags, "--json", "--out", "out")
    knowledge = {"tiers": [["d"], ["a", "b"]], "required": "b -> a"}
    data = ds.read("data.csv", exclude="c", rank_normal=True)
    expected = getattr(ds, command)(data, knowledge=knowledge)
    assert json.loads(printed) == expected.to_dict()
    assert ds.load("out").verdict == expected.verdict
    assert list(Path("out").glob("*.dot"))


def test_direction_gives_the_python_result(cli):
    printed = json.loads(cli("direction", "data.csv", "a", "b", "--given", "c", "--json"))
    assert printed == ds.direction("data.csv", "a", "b", given=["c"]).to_dict()


def test_a_published_table_takes_its_n(cli):
    Path("table.csv").write_text("x,y\n1\n0.5,1\n")
    printed = json.loads(cli("compare", "table.csv", "x -> y", "x; y", "--n", "40", "--json"))
    expected = ds.compare(ds.Summary(40, ["x", "y"], [[1], [0.5, 1]]), ["x -> y", "x; y"])
    assert printed["tables"]["graphs"][0]["probability"] == expected.table["probability"].iloc[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "data.csv", "a -> bb", "a"], "Did you mean 'b'"),
        (["learn", "gone.csv"], "no file 'gone.csv'"),
        (["learn", "data.csv", "--method", "exakt"], "'exact'"),
        (["learn", "data.csv", "--prior", "{name: bic"], "--prior"),
        (["learn", "data.csv", "--skip", "x"], "skip"),
        (["learn", "data.csv", "--log", "all", "--n", "9"], "--log, --rank-normal and"),
        (["init", "data.csv", "a -> bb", "a"], "Did you mean 'b'"),
        (["init", "data.csv", "a -> b", "a", "--kind", "learn"], "takes no graphs"),
        (["run", "gone.yaml"], "gone.yaml"),
        (["run", "--example", "hypertensoin"], "Did you mean 'hypertension'"),
        (["init", "data.csv", "--to", "data.csv"], "left as it is"),
    ],
)
def test_an_input_error_is_one_message_and_status_2(cli, arguments, message):
    printed = cli(*arguments, status=2)
    assert message in printed
    assert printed.count("\n") == 1


@pytest.mark.parametrize("kind", ["compare", "monitor", "direction", "learn", "posterior"])
def test_init_writes_an_experiment_that_runs_and_fits_its_schema(cli, kind):
    generate_correlated_frame().set_axis(["no", "a -> b", "1e3", "x: y"], axis=1).to_csv(
        "data.csv", index=False
    )
    cli("init", "data.csv", "--kind", kind, "--exclude", "1e3", "--to", "plans/e.yaml")
    schema = json.loads(Path("plans/dagscore.schema.json").read_text())
    jsonschema.validate(yaml.safe_load(Path("plans/e.yaml").read_text()), schema)
    assert json.loads(cli("run", "plans/e.yaml", "--json"))["kind"] == kind
    assert Path("results/e/report.html").is_file()


def test_a_plan_simulates_each_candidate_from_the_earlier_study(cli):
    Path("table.csv").write_text("x,y,z\n1\n0.6,1\n0.1,0.1,1\n")
    cli("init", "table.csv", "apart = z", "joined = x -> y", "--n", "400", "--kind", "plan")
    plan = Path("plan.yaml")
    plan.write_text(plan.read_text().replace("replicates: 200", "replicates: 10"))
    summary = ds.run(plan, workers=1).tables()["summary"].set_index("truth")
    assert summary.loc["joined", "right"] == 1
    assert summary.loc["joined", "n_needed"] <= 60 < summary.loc["apart", "n_needed"]
    assert summary.loc["apart", "right"] >= 0.8


def test_the_examples_are_installed(cli):
    cli("init", "--example", "hypertension")
    assert yaml.safe_load(Path("hypertension.yaml").read_text())["kind"] == "monitor"


def test_plugins_are_listed_made_and_checked(cli):
    priors = {each["name"]: each for each in json.loads(cli("plugins", "--json"))["priors"]}
    assert priors["moment"]["options"]["h"]["default"] == 1
    assert priors["bge"]["traits"]["score_equivalent"]
    assert "fractional" in cli("plugins")
    cli("plugins", "new", "mine")
    assert Path("dagscore-mine/pyproject.toml").is_file()
    assert json.loads(cli("plugins", "check", "bic", "--json"))["passed"]
