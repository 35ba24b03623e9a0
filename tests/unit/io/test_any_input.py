"""Any edit of a valid knowledge, table or experiment file gives a result or an `InputError`."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dagscore as ds
from dagscore.data.dataset import build_dataset
from dagscore.experiments.document import read_document
from dagscore.graphs.knowledge import build_constraints
from dagscore.graphs.parsing import parse_graph_source
from dagscore.io.lookup import read_targets

pytestmark = pytest.mark.filterwarnings("error")

FRAGMENTS = [
    *(character.encode() for character in "\"',;:\t\r\n *-/#&{}[]\\01a.é²٣\0"),
    b"\xff",
    b"\xff\xfe",
    b"tier",
    b"1e999",
    b"9" * 5000,
    b"\nforbiddengroup\n",
]
TETRAD_KNOWLEDGE = b"/knowledge\naddtemporal\n\n0-  a\n1*  b c\n\nforbiddirect\nc a\n"
TETRAD_COVARIANCE = b"120\na\tb\tc\n2.0\n0.5\t1.0\n0.1\t0.2\t3.0\n"
MIXED_TABLE = b"a,b,c\n" + b"".join(
    b"%.2f,%s,%d\n" % (np.sin(i), b"yes" if i % 3 else b"no", i * i % 7) for i in range(12)
)
DATASET = build_dataset(ds.Summary(n=20, names=list("abc"), correlation=np.eye(3)))


@st.composite
def edit_content(draw, *originals):
    content = draw(st.sampled_from(originals))
    for _ in range(draw(st.integers(1, 3))):
        start, deleted_count = draw(st.integers(0, len(content))), draw(st.integers(0, 6))
        inserted = b"".join(draw(st.lists(st.sampled_from(FRAGMENTS), max_size=3)))
        content = content[:start] + inserted + content[start + deleted_count :]
    return content


@pytest.fixture(scope="module")
def write_file(tmp_path_factory):
    def write_content(content, name="input.txt"):
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes(content)
        return path

    return write_content


@settings(max_examples=150)
@given(edit_content(TETRAD_KNOWLEDGE, b"variable,tier\na,1\nb,2\n", b"a 1\nb 2\n"))
def test_knowledge_is_consistent_or_refused(write_file, content):
    with suppress(ds.InputError):
        constraints = build_constraints(DATASET, write_file(content))
        assert not (constraints.required & ~constraints.allowed).any()


@settings(max_examples=50)
@given(edit_content(b"condition,target\ndrug,a\ndrug,b\nplacebo,\n"))
def test_targets_are_read_or_refused(write_file, content):
    with suppress(ds.InputError):
        assert read_targets(write_file(content))


@settings(max_examples=150)
@given(edit_content(MIXED_TABLE, TETRAD_COVARIANCE))
def test_table_has_finite_evidence_or_is_refused(write_file, content):
    with suppress(ds.InputError):
        result = ds.compare(write_file(content), {"edge": "a -> b", "none": "a; b"}, threads=1)
        assert np.isfinite(result.log_bayes_factor("edge", "none").log)


@settings(max_examples=100)
@given(edit_content(b"from,to,weight\na,b,1\nb,c,0\n", b",a,b\na,0,1\nb,0,0\n"))
def test_graph_table_is_read_or_refused(write_file, content):
    with suppress(ds.InputError):
        graph = parse_graph_source(write_file(content, "graph.csv"))
        assert {name for edge in graph.edges for name in edge} <= set(graph.names)


@settings(max_examples=100)
@given(edit_content(b'a: &a {b: [1, 2.5, "c\\u00e9"]}\nd:\n  <<: *a\n  e: |\n    text\n'))
def test_yaml_has_line_numbers_or_is_refused(write_file, content):
    with suppress(ds.InputError):
        document = read_document(write_file(content))
        assert document.content is None or document.lines[()] >= 1
