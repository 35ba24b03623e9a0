import pytest

import dagscore as ds
from dagscore.io.lookup import read_knowledge, read_targets, read_tiers


@pytest.mark.parametrize(
    "text",
    [
        "variable,tier\nb,10\na,2\nc,10\n",
        "b,10\na,2\nc,10\n",
        "name,level\nb,10\na,2\nc,10\n",
        "Tier;Variable\r\n10;b\r\n2,5;a\r\n10;c\r\n",
        "Our tiers\n\nvariable,tier\nb,10\na,2\nc,10\n",
        ",variable,tier\n0,b,10\n1,a,2\n2,c,10\n",
    ],
)
def test_tiers_are_independent_of_the_table_layout(tmp_path, text):
    (tmp_path / "tiers.csv").write_text(text)
    assert read_tiers(tmp_path / "tiers.csv") == [["a"], ["b", "c"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("variable,tier\na,NaN\nb,2\n", "'a' must be a number"),
        ("variable,tier\na,\nb,2\n", "'a' must be a number"),
        ("variable,tier\n", "lists no variable"),
    ],
)
def test_invalid_tiers_are_refused(tmp_path, text, message):
    (tmp_path / "tiers.csv").write_text(text)
    with pytest.raises(ds.InputError, match=message):
        read_tiers(tmp_path / "tiers.csv")


def test_targets_are_grouped_by_condition(tmp_path):
    (tmp_path / "t.csv").write_text("Drugs\ncondition,n,target\nnone,5,\nboth,5,a\nboth,5,b\n")
    assert read_targets(tmp_path / "t.csv") == {"none": [], "both": ["a", "b"]}


def test_tetrad_flags_and_groups_expand_to_edges(tmp_path):
    (tmp_path / "k.txt").write_text(
        '/knowledge\n// comment\naddtemporal\n3 e\n1*- a "b b"\n2 c\nforbiddirect\nc e\n'
        "requiredgroup\na c\nf\nrequiredirect\na c\n"
    )
    tiers, required, forbidden = read_knowledge(tmp_path / "k.txt")
    assert tiers == [["a", "b b"], ["c"], ["e"]]
    assert set(required) == {("a", "c"), ("a", "f"), ("c", "f")}
    assert set(forbidden) == {("c", "e"), ("a", "b b"), ("b b", "a"), ("a", "e"), ("b b", "e")}


@pytest.mark.parametrize(
    "text", ["a b", "addtemporal\nfirst a", "forbiddirect\na b c", "forbiddengroup\na b"]
)
def test_invalid_tetrad_knowledge_is_refused(tmp_path, text):
    (tmp_path / "k.txt").write_text(f"/knowledge\n{text}")
    with pytest.raises(ds.InputError, match=r"cannot parse|pairs of lines"):
        read_knowledge(tmp_path / "k.txt")
