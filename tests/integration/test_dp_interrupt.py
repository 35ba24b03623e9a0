"""SIGINT stops the `dp` prior's compiled samplers."""

import signal
import threading

import pytest

import dagscore as ds
from dp_helpers import generate_pair


def test_ctrl_c_in_a_score_is_a_keyboard_interrupt():
    score = ds.Score(generate_pair(lambda x, e: x + e, 20_000), {"name": "dp", "target_error": 0})
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            score.evidence("y", [])
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)
