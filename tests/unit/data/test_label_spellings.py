"""Spellings of one label share a code."""

import pytest

from dagscore.data.labels import LabelEncoder


@pytest.mark.parametrize("spelling", ["Su\u0308d", "Süd.", "\uff33üd", "Süd\0", " SÜD"])
def test_spellings_share_a_code(spelling):
    encoder = LabelEncoder()
    assert [encoder.add_label(label) for label in ("Süd", "Sud", spelling)] == [0, 1, 0]
