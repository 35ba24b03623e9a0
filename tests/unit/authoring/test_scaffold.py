import pytest

import dagscore as ds


@pytest.mark.parametrize("name", ["", "My Prior", "../up", "2nd", "a--b", 'a"b', "a\n", None])
def test_invalid_package_name_is_rejected(name, tmp_path):
    with pytest.raises(ds.InputError, match="cannot name a prior"):
        ds.new_plugin(name, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["bge", "plugins"])
def test_name_in_use_is_rejected(name, tmp_path):
    with pytest.raises(ds.InputError, match="is taken"):
        ds.new_plugin(name, tmp_path)


def test_new_plugin_does_not_overwrite(tmp_path):
    source = ds.new_plugin("mine", tmp_path) / "dagscore_mine" / "__init__.py"
    source.write_text("my work")
    with pytest.raises(ds.InputError, match="exists already"):
        ds.new_plugin("mine", tmp_path)
    with pytest.raises(ds.InputError, match="Cannot create"):
        ds.new_plugin("other", source)
    assert source.read_text() == "my work"
