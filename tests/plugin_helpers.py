"""Fixtures that install plugins for one test."""

import importlib
import sys

import pytest

import dagscore as ds
from dagscore.plugin import Prior
from dagscore.priors.registry import get_registry


@pytest.fixture(autouse=True)
def reset_registry():
    get_registry.cache_clear()
    yield
    get_registry.cache_clear()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a directory's modules on sys.path, with the entry points that pip would record."""
    modules = []

    def install(package, entries, directory=tmp_path):
        record = tmp_path / f"{package.replace('-', '_')}-1.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
        lines = [f"{name} = {module}" for name, module in entries.items()]
        (record / "entry_points.txt").write_text("\n".join(["[dagscore]", *lines]))
        modules.extend(module for module in entries.values() if module not in sys.modules)
        monkeypatch.syspath_prepend(directory)
        monkeypatch.syspath_prepend(tmp_path)
        importlib.invalidate_caches()
        get_registry.cache_clear()

    yield install
    for name in [name for name in sys.modules if name.partition(".")[0] in modules]:
        del sys.modules[name]


def register_constant_prior(value):
    @ds.register
    class ConstantPrior(Prior):
        name = "scripted"
        factor: float = 1.0

        def log_evidence(self, sample, node, parents):
            return value * self.factor

    return ConstantPrior
