import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import dagscore as ds
from dagscore.experiments.document import parse_document, read_document


def test_no_break_spaces_count_as_spaces_around_keys(tmp_path):
    (tmp_path / "e.yaml").write_text("a:\n\xa0\xa0b:\xa0[c,\xa0d\xa0e]\n", "utf-8")
    assert read_document(tmp_path / "e.yaml").content == {"a": {"b": ["c", "d\xa0e"]}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["CO₂", "µ", "Δx", "größe", "血压", "Ã©"])
def test_unicode_is_decoded_exactly(tmp_path, name, encoding):
    (tmp_path / "e.yaml").write_text(f"# {'x' * 300_000}\nx: {name}\n", encoding)
    assert read_document(tmp_path / "e.yaml").content == {"x": name}


def test_binary_file_is_refused(tmp_path):
    (tmp_path / "e.yaml").write_bytes(bytes(range(256)))
    with pytest.raises(ds.InputError, match=r"e\.yaml"):
        read_document(tmp_path / "e.yaml")


@given(
    st.lists(st.dictionaries(st.sampled_from("pqrs"), st.integers(0, 9)), min_size=3, max_size=3)
)
def test_merge_keys_agree_with_pyyaml(mappings):
    first, second, own = mappings
    own_keys = "".join(f"  {key}: {value}\n" for key, value in own.items())
    text = f"a: &a {first}\nb: &b {second}\nc: &c\n  <<: [*a, *b]\n{own_keys}d: {{<<: *c}}\n"
    assert parse_document(text, "").content == yaml.safe_load(text)
