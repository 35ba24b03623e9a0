import itertools
import linecache
import shutil
import sys
from pathlib import Path
from types import ModuleType

import pytest

import dagscore as ds
from dagscore.experiments.provenance import compute_input_digest, compute_plugin_digest
from studies import SMALL_STUDY

SCRIPT = """
import numpy as np
from dagscore.plugin import Prior, Traits

COST = 1
OPTIONS = {"scale": np.ones(2)}
REPLICATES = 10

def compute_penalty(parents):
    return sum(COST for _ in parents) * OPTIONS["scale"][0]  # Linear.

class Mine(Prior):
    name = "mine"
    traits = Traits(needs_rows=False)
    offset: float = 0.5

    def log_evidence(self, sample, node, parents):
        return self.offset - compute_penalty(parents)
"""


@pytest.fixture(params=["script", "notebook", "no-source"])
def define_prior(request, tmp_path, monkeypatch):
    counter = itertools.count()

    def execute_source(source):
        module, filename = ModuleType("script"), "<generated>"
        if request.param == "script":
            filename = module.__file__ = str(tmp_path / f"script{next(counter)}.py")
            Path(filename).write_text(source)
        elif request.param == "notebook":  # IPython keeps a cell's source only in linecache.
            filename = f"<cell-{next(counter)}>"
            entry = (len(source), None, source.splitlines(keepends=True), filename)
            monkeypatch.setitem(linecache.cache, filename, entry)
        monkeypatch.setitem(sys.modules, "script", module)
        exec(compile(source, filename, "exec"), vars(module))
        return module.Mine

    return execute_source


def test_only_edits_that_affect_the_prior_change_its_digest(define_prior):
    original = compute_plugin_digest(define_prior(SCRIPT))
    for old, new, is_relevant in [
        ("REPLICATES = 10", "REPLICATES = 20", False),
        ("# Linear.", "# Additive.", False),
        ("COST = 1", "COST = 2", True),
        ("np.ones", "np.zeros", True),
        ("sum(", "max(", True),
        ("offset - ", "offset + ", True),
        ("0.5", "0.6", True),
        ("needs_rows=False", "needs_rows=True", True),
    ]:
        digest = compute_plugin_digest(define_prior(SCRIPT.replace(old, new)))
        assert (digest != original) == is_relevant, new


def test_a_study_resumes_only_under_the_same_prior(define_prior, tmp_path):
    def run_study(source, replicate_count):
        settings = {**SMALL_STUDY, "prior": define_prior(source)(), "replicates": replicate_count}
        return ds.run(settings, tmp_path / "out", workers=1)

    run_study(SCRIPT, 2)
    assert len(run_study(SCRIPT, 3).replicates) == 3
    with pytest.raises(ds.InputError, match="other settings, data or code"):
        run_study(SCRIPT.replace("COST = 1", "COST = 2"), 3)


def test_directory_digest_covers_contents_and_partition_names(tmp_path):
    partition = tmp_path / "data" / "site=1"
    partition.mkdir(parents=True)
    (partition / "part.parquet").write_text("a")
    digests = [compute_input_digest(tmp_path / "data")]
    assert compute_input_digest(shutil.copytree(tmp_path / "data", tmp_path / "copy")) == digests[0]
    (partition / "part.parquet").write_text("b")
    digests.append(compute_input_digest(tmp_path / "data"))
    partition.rename(partition.with_name("site=2"))
    assert compute_input_digest(tmp_path / "data") not in digests
    assert digests[0] != digests[1]
