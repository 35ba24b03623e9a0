"""`types` and `weights` give one result in Python, pgmpy, YAML and on the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dagscore as ds
from dagscore.cli import dagscore as command

TYPES = {"region": "nominal", "pain": "ordinal", "smokes": "binary"}


def test_interfaces_agree(tmp_path):
    rng = np.random.default_rng(0)
    region = rng.integers(1, 4, 60)
    frame = pd.DataFrame(
        {
            "region": region,
            "pain": np.take(["no", "mild", "severe"], (region == 2) + rng.integers(0, 2, 60)),
            "smokes": rng.random(60) < 0.3,
            "count": rng.integers(0, 5, 60),
        }
    )
    path = tmp_path / "data.csv"
    frame.to_csv(path, index=False)
    types = {"region": "nominal", "pain": ["no", "mild", "severe"]}
    table, graphs = (
        ds.read(path, types=types, weights="count"),
        ["region -> pain; smokes", "region; pain"],
    )
    result = ds.compare(table, dict(zip("ab", graphs, strict=True)), "bdeu")
    expected = result.to_dict()
    assert expected["types"] == TYPES
    assert "'pain' (ordinal)" in " ".join(str(result).split())

    repeated = frame.loc[frame.index.repeat(frame.pop("count"))]
    log_evidence = ds.Score(repeated, "bdeu").score(graphs[0])
    assert result.table["log_evidence"]["a"] == pytest.approx(log_evidence)

    flags = "--types region=nominal --types pain=no,mild,severe --weights count --prior bdeu --json"
    arguments = ["compare", str(path), f"a = {graphs[0]}", f"b = {graphs[1]}", *flags.split()]
    printed = json.loads(CliRunner().invoke(command, arguments, catch_exceptions=False).stdout)
    assert (printed["types"], printed["tables"]) == (TYPES, expected["tables"])

    (tmp_path / "experiment.yaml").write_text(
        "format: 1\nkind: compare\nprior: bdeu\n"
        f"graphs: {{a: '{graphs[0]}', b: '{graphs[1]}'}}\n"
        "data: {file: data.csv, weights: count, types: {region: nominal, pain: [no, mild, severe]}}"
    )
    arguments = ["run", str(tmp_path / "experiment.yaml"), "--out", str(tmp_path / "out")]
    assert CliRunner().invoke(command, arguments, catch_exceptions=False).exit_code == 0
    assert "(ordinal)" in (tmp_path / "out" / "report.html").read_text()
