"""A plugin's compiled code is cached on disk, but never stale and never required."""

import json
import os
import subprocess
import sys

import pytest

KERNEL = """
from dagscore.plugin import compiled
from cached_plugin.helper import get_penalty

@compiled
def score(tables, numbers, node, parents):
    return -get_penalty() * len(parents)
"""
HELPER = """
from dagscore.plugin import compiled

@compiled
def get_penalty():
    return {penalty}
"""
PROGRAM = """
import json
import numpy as np
from cached_plugin.kernel import score
from dagscore.plugin import Kernel
{before_first_call}
value = Kernel(score, np.zeros((1, 1, 1)), np.zeros(1))(0, (1,))
print(json.dumps([value, bool(score.stats.cache_hits)]))
"""


@pytest.fixture
def package(tmp_path):
    (directory := tmp_path / "cached_plugin").mkdir()
    (directory / "__init__.py").touch()
    (directory / "kernel.py").write_text(KERNEL)
    (directory / "helper.py").write_text(HELPER.format(penalty=2.0))
    return directory


def run_kernel(package, before_first_call=""):
    """Return a family's score from a new process, and whether the kernel came from the cache."""
    root = package.parent
    environment = os.environ | {
        "NUMBA_CACHE_DIR": str(root / "cache"),
        "XDG_CACHE_HOME": str(root / "cache"),
        "HOME": str(root / "cache"),
    }
    # -B: a bytecode cache misses an edit that keeps the size, within the same second.
    command = [sys.executable, "-B", "-c", PROGRAM.format(before_first_call=before_first_call)]
    return tuple(json.loads(subprocess.check_output(command, cwd=root, env=environment)))


def test_edit_to_a_helper_in_another_file_invalidates_the_cache(package):
    assert run_kernel(package) == (-2.0, False)
    assert run_kernel(package) == (-2.0, True)
    (package / "helper.py").write_text(HELPER.format(penalty=3.0))
    assert run_kernel(package) == (-3.0, False)


def test_unwritable_cache_compiles_in_memory(package):
    # A file where a directory belongs blocks every user; permission bits do not block root.
    (package.parent / "cache").touch()
    (package / "__pycache__").touch()
    assert run_kernel(package) == (-2.0, False)
    assert not list(package.parent.rglob("*.nb[ic]"))


def test_cache_that_becomes_unwritable_after_import_compiles_in_memory(package):
    block_cache = "import shutil; shutil.rmtree('cache'); open('cache', 'w').close()"
    assert run_kernel(package, block_cache) == (-2.0, False)
