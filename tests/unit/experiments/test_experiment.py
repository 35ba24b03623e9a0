import json

import jsonschema
import pytest
import yaml

import dagscore as ds
from common import generate_correlated_frame
from dagscore.experiments.document import read_document
from dagscore.experiments.experiment import check_experiment
from dagscore.experiments.schema import build_experiment_schema
from studies import EXAMPLES

HEADER = "format: 1\nkind: compare\ndata: data.csv\n"
GRAPHS = "graphs:\n  one: a -> b\n  two: a; b\n"
ALIAS_BOMB = "".join(
    f"  k{i}: &k{i} [{', '.join([f'*k{i - 1}' if i else 'x'] * 9)}]\n" for i in range(12)
)


def validate_text(directory, text, data=None, encoding="utf-8"):
    (generate_correlated_frame() if data is None else data).to_csv(
        directory / "data.csv", index=False
    )
    (directory / "e.yaml").write_bytes(text.encode(encoding))
    return check_experiment(read_document(directory / "e.yaml"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            HEADER + GRAPHS + "prirs: [bge]\n",
            "line 7: there is no key 'prirs'. Did you mean 'priors'",
        ),
        (HEADER + GRAPHS + "data: other.csv\n", "line 7: the key 'data' is repeated"),
        (HEADER + GRAPHS + "seed: many\n", "line 7: seed: must be a valid integer"),
        (HEADER + GRAPHS + "prior:\n  name: moment\n  hh: 2\n", "line 9: .*Did you mean 'h'"),
        (HEADER + GRAPHS + "priors:\n- bge\n- {name: moment, h: -1}\n", "line 9: prior.h: must be"),
        (HEADER + GRAPHS + "priors:\n- bge\n- bgg\n", "line 9: .*no prior 'bgg'"),
        (HEADER + GRAPHS + "grid:\n  seed:\n  - 1\n  - x\n", "line 10: seed"),
        (HEADER + GRAPHS + "grid: {sed: [1]}\n", "line 7: .*Did you mean 'seed'"),
        (HEADER + GRAPHS + "grid: {seed: [1, 1]}\n", "line 7: 1 is repeated"),
        (HEADER + GRAPHS + "replicates: 5\n", "`replicates` needs `simulate`"),
        (HEADER + GRAPHS + "  three: a -> bb\n", "line 7: .*Did you mean 'b'"),
        (HEADER + GRAPHS + "  three: a -> b -> a\n", "line 7: .*cycle"),
        (HEADER + GRAPHS + "seed: !!python/object/apply:os.getcwd []\n", "line 7: tags"),
        (HEADER + GRAPHS + "grid:\n" + ALIAS_BOMB, "line 7: with its aliases expanded"),
        (HEADER + GRAPHS + "grid: &g {a: *g}\n", "line 7: with its aliases expanded"),
        (HEADER + "graphs:\n\tone: a\n", "line 5: .*spaces, not tabs"),
        (HEADER + "graphs: " + "[" * 5000, "not readable YAML"),
        (HEADER.replace("data.csv", "gone.csv") + GRAPHS, "line 3: .*no file"),
        (HEADER.replace("1", "2") + GRAPHS, "line 1: .*newer dagscore"),
        (HEADER.replace("compare", "compar") + GRAPHS, "line 2: .*Did you mean 'compare'"),
        (HEADER, "graphs: this key is required"),
        ("", "begins with `format: 1`"),
        ("#" * 1_000_001, "exceeds the limit of 1,000,000 bytes"),
        (
            "format: 1\nkind: learn\nsimulate: {variables: 5}\nmethod: exact\n"
            "grid: {simulate.variables: [5, 40]}\n",
            "line 4: .*'order'",
        ),
    ],
    ids=lambda value: value[-30:],
)
def test_errors_name_the_file_and_line(tmp_path, text, message):
    with pytest.raises(ds.InputError, match=message) as caught:
        validate_text(tmp_path, text)
    assert "e.yaml" in str(caught.value)


def test_names_that_yaml_would_convert_stay_names(tmp_path):
    names = ["no", "on", "1e3", "010", "null", "0", "1.50"]
    text = (
        HEADER.replace("data.csv", "{file: data.csv, header: true}")
        + "graphs:\n  null: [[no, on], [1e3, 010]]\n  yes: [[null, 0], [0, 1.50]]\n"
    )
    validate_text(
        tmp_path, text, generate_correlated_frame(p=7).set_axis(names, axis=1).assign(text="x")
    )
    results = ds.run(tmp_path / "e.yaml", tmp_path / "out")
    assert results.content["analyses"][0]["facts"]["variables"] == names
    assert results.tables()["graphs"]["graph"].tolist() == ["null", "yes"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_windows_encodings_and_line_endings_are_read(tmp_path, encoding):
    text = (HEADER + GRAPHS + "title: Größe und Blutdruck\nseed: 010\n").replace("\n", "\r\n")
    experiment = validate_text(tmp_path, text, encoding=encoding)
    assert (experiment.title, experiment.cells[0].seed) == ("Größe und Blutdruck", 10)


def test_the_grid_crosses_paths_named_cases_and_priors(tmp_path):
    experiment = validate_text(
        tmp_path,
        "format: 1\nkind: learn\nsimulate: {equations: {a.b: {}, c: {}}}\n"
        "priors: [bge, conjugate]\ngrid:\n  prior.strength: [1, 2]\n  simulate.n: [1e2]\n"
        "  size:\n    small: {simulate.equations.a.b.sd: 1}\n"
        "    large: {simulate.equations.a.b.sd: 9}\n",
    )
    assert [tuple(labels.values()) for labels in experiment.labels] == [
        (
            cell.prior.strength,
            100,
            {1: "small", 9: "large"}[cell.simulate.equations["a.b"].sd],
            cell.prior.name,
        )
        for cell in experiment.cells
    ]
    assert len({tuple(labels.values()) for labels in experiment.labels}) == 8


def test_tiers_and_targets_come_from_files_too(tmp_path):
    (tmp_path / "tiers.csv").write_text("variable;tier\nc;10\na;2\nb;2\n")
    (tmp_path / "targets.csv").write_text("arm,n,target\ncontrol,30,\ndrug,30,b\n")
    text = (
        "format: 1\nkind: learn\nknowledge: {tiers: tiers.csv}\n"
        "data: {file: data.csv, interventions: arm, targets: targets.csv}\n"
    )
    (cell,) = validate_text(
        tmp_path, text, generate_correlated_frame().assign(arm=["control", "drug"] * 30)
    ).cells
    assert cell.knowledge.tiers == (("a", "b"), ("c",))
    assert cell.data.options.targets == {"control": (), "drug": ("b",)}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_the_examples_are_valid_and_fit_the_schema(path):
    assert check_experiment(read_document(path)).cells
    content = json.loads(json.dumps(yaml.safe_load(path.read_text())))
    jsonschema.validate(content, build_experiment_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(
            {**content, "prior": {"name": "moment", "hh": 1}}, build_experiment_schema()
        )
