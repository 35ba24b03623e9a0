"""Tetrad's covariance files."""

import numpy as np
import pytest

import dagscore as ds
from table_files import write_file


def format_covariances(matrix, delimiter=" ", is_square=False):
    rows = [[f"X{j}" for j in range(len(matrix))]]
    rows += [row if is_square else row[: i + 1] for i, row in enumerate(matrix.tolist())]
    return "300\n" + "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("delimiter", [" ", "\t", ","])
@pytest.mark.parametrize("is_square", [False, True])
@pytest.mark.parametrize("preamble", ["", "/covariance\n// A comment\n"])
def test_sample_size_and_covariances_are_read(tmp_path, delimiter, is_square, preamble):
    # These variances could be reliabilities in a table from a paper.
    matrix = np.array([[0.8, 0.2, -0.1], [0.2, 0.7, 0.3], [-0.1, 0.3, 0.9]])
    text = format_covariances(matrix, delimiter, is_square).replace("\n", delimiter + "\n")
    summary = ds.read(write_file(tmp_path, preamble + text))
    assert (summary.n, summary.names) == (300, ("X0", "X1", "X2"))
    np.testing.assert_allclose(summary.correlation * np.outer(summary.sds, summary.sds), matrix)


def test_matrix_may_exceed_the_head_lines(tmp_path):
    path = write_file(tmp_path, format_covariances(np.eye(210) + 0.5, "\t"))
    np.testing.assert_allclose(ds.read(path).sds, np.full(210, 1.5**0.5))


def test_conflicting_options_are_rejected(tmp_path):
    path = write_file(tmp_path, format_covariances(np.eye(3) + 0.5))
    assert ds.read(path, n=300) == ds.read(path)
    with pytest.raises(ds.InputError, match=r"n=200.*300.*`skip` to 1"):
        ds.read(path, n=200)
    assert ds.read(path, n=200, skip=1).n == 200
    with pytest.raises(ds.InputError, match="need rows"):
        ds.read(path, log=True)
