"""The terminal display and the garbage collector during compilation."""

import gc
from contextlib import contextmanager

import numba
import pytest

from dagscore.runtime import jit, progress


@pytest.fixture
def events(monkeypatch, tmp_path):
    recorded = []

    @contextmanager
    def record_activity(description):
        recorded.append("start")
        yield
        recorded.append("end")

    monkeypatch.setattr(jit, "show_activity", record_activity)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return recorded


def add_one(value):
    return max(value, 0) + 1


def test_only_a_cache_miss_of_our_function_shows_a_bar(events):
    assert numba.njit(add_one)(1) == 2
    assert events == []
    for _ in range(2):
        assert jit.compiled(add_one)(1) == 2
        assert events == ["start", "end"]
    assert gc.isenabled()


def test_failed_compilation_removes_the_bar_and_enables_garbage_collection(events):
    with pytest.raises(numba.TypingError):
        jit.compiled(add_one)("text")
    assert events == ["start", "end"]
    assert gc.isenabled()


@pytest.mark.parametrize("is_terminal", [False, True])
def test_activity_is_shown_only_on_a_terminal(is_terminal, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_is_interactive", lambda: is_terminal)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with progress.show_activity("Compiling"):
        pass
    assert ("Compiling" in capsys.readouterr().err) == is_terminal
    assert not progress._displays
