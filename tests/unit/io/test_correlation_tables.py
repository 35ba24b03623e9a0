"""Correlation and covariance tables give the rows' evidence, and are never read as rows."""

import numpy as np
import pandas as pd
import pytest

import dagscore as ds
from common import generate_correlated_frame
from dagscore.data.dataset import build_dataset

ROWS = generate_correlated_frame(n=90).set_axis(["X", "M", "Y", "age"], axis=1)
GRAPHS = {"chain": "age -> X -> M -> Y", "direct": "age -> X -> Y; X -> M"}
CORRELATION, LOWER = ROWS.corr(), np.tri(4, dtype=bool)


def format_triangle(table, separator=",", labels=False, upper=False, diagonal=True):
    lines = [separator.join(table)]
    for i, (name, row) in enumerate(table.iterrows()):
        cells = row.iloc[i:] if upper else row.iloc[: i + diagonal]
        lines.append(separator.join([name] * labels + [str(cell) for cell in cells]))
    return "\n".join(lines)


def format_apa_table():
    lines = ["Table 2", "Variable,Mean,SD,1,2,3,4"]
    for i, name in enumerate(CORRELATION):
        cells = (
            [f"{r}**".replace("0.", ".") for r in CORRELATION.iloc[i, :i]] + ["—"] + [""] * (3 - i)
        )
        lines.append(f"{i + 1}. {name},{ROWS[name].mean()},{ROWS[name].std()}," + ",".join(cells))
    return "\n".join([*lines, "** p < .01"])


CORRELATIONS = {
    "square": CORRELATION.to_csv(index=False),
    "labeled": CORRELATION.to_csv(),
    "labeled corner": CORRELATION.to_csv(index_label="variable"),
    "lower": CORRELATION.where(LOWER).to_csv(),
    "upper": CORRELATION.where(LOWER.T).to_csv(index=False),
    "no diagonal": CORRELATION.where(~LOWER.T).to_csv(),
    "decimal commas": CORRELATION.to_csv(sep=";", decimal=","),
    "ragged": format_triangle(CORRELATION),
    "ragged with spaces": format_triangle(CORRELATION, " "),
    "ragged and labeled": format_triangle(CORRELATION, "\t", labels=True),
    "ragged upper": format_triangle(CORRELATION, " ", upper=True),
    "ragged without a diagonal": format_triangle(CORRELATION, diagonal=False),
    "labels only": CORRELATION.to_csv(header=False),
    "titled": "Correlations\n\n" + CORRELATION.to_csv(),
}
WITH_SCALES = {
    "covariances": ROWS.cov().to_csv(),
    "lower covariances": format_triangle(ROWS.cov()),
    "means and sds below": pd.concat([CORRELATION, ROWS.agg(["mean", "std"])]).to_csv(),
    "as printed": format_apa_table(),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.csv"


def compute_evidence(data):
    return ds.compare(data, GRAPHS).table.log_evidence[list(GRAPHS)].to_numpy()


@pytest.mark.parametrize("kind", CORRELATIONS)
def test_correlations_give_the_rows_bayes_factor(kind, path):
    path.write_text(CORRELATIONS[kind], "utf-8")
    np.testing.assert_allclose(
        np.diff(compute_evidence(ds.read(path, n=90))), np.diff(compute_evidence(ROWS))
    )


@pytest.mark.parametrize("kind", WITH_SCALES)
def test_tables_with_scales_give_the_rows_evidence(kind, path):
    path.write_text(WITH_SCALES[kind], "utf-8")
    np.testing.assert_allclose(compute_evidence(ds.read(path, n=90)), compute_evidence(ROWS))


@pytest.mark.parametrize("kind", [*CORRELATIONS, *WITH_SCALES])
def test_table_without_n_is_never_read_as_rows(kind, path):
    path.write_text((CORRELATIONS | WITH_SCALES)[kind], "utf-8")
    with pytest.raises(ds.InputError, match="`n`"):
        build_dataset(path)


@pytest.mark.parametrize("form", ["frame", "unlabeled", "xlsx", "parquet"])
def test_other_sources(form, tmp_path):
    source = ROWS.cov().reset_index(drop=True) if form == "unlabeled" else ROWS.cov()
    if form in ("xlsx", "parquet"):
        write = source.to_excel if form == "xlsx" else source.to_parquet
        write(source := tmp_path / f"table.{form}")
    np.testing.assert_allclose(compute_evidence(ds.read(source, n=90)), compute_evidence(ROWS))
    with pytest.raises(ds.InputError, match="`n`"):
        build_dataset(source)


def test_large_table_is_not_read_as_rows(path):
    pd.DataFrame(np.random.default_rng(0).normal(size=(300, 220))).corr().to_csv(path)
    with pytest.raises(ds.InputError, match="`n`"):
        build_dataset(path)
    assert len(ds.read(path, n=300).names) == 220


def test_malformed_table_is_not_read_as_rows():
    table = generate_correlated_frame(p=6).corr().reset_index(drop=True)
    for malformed in (table.iloc[:, ::-1], table.iloc[:, 1:], table.assign(remark="see text")):
        with pytest.raises(ds.InputError, match="`n`"):
            build_dataset(malformed)


def test_as_many_rows_as_columns_are_still_rows():
    assert build_dataset(generate_correlated_frame(n=6, p=6)).n == 6


def test_options_apply_to_a_table(path):
    path.write_text(CORRELATION.to_csv(index=False, header=False))
    summary = ds.read(path, n=90, names=list(CORRELATION), exclude="M", exogenous="age")
    dataset = build_dataset(summary)
    assert dataset.names == ("X", "Y", "age")
    assert dataset.forbidden.tolist() == [[False, False, True]] * 2 + [[False] * 3]
    np.testing.assert_allclose(summary.correlation, ROWS.drop(columns="M").corr())
    with pytest.raises(ds.InputError, match="needs the rows"):
        build_dataset(summary, needs_rows=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n1\n.9,1\n-.9,.9,1", "not positive semi-definite"),
        ("a,b\n1,.5\n.4,1", "differs between the two halves"),
        ("a,b\n1,1.5\n1.5,1", "outside -1 to 1"),
        ("a,b,c\n1,,\n.5,1,\n,.2,1", "no value for 'a' with 'c'"),
        ("a,b\n-1,.5\n.5,1", "variance of 'a'"),
        (",a,b\nb,.5,1\na,1,.5", "not in the order"),
        ("a,b\n1,\nn.s.,1", "'n.s.'"),
        (ROWS.to_csv(index=False), "omit `n`"),
    ],
)
def test_impossible_tables_are_rejected(path, text, message):
    path.write_text(text)
    with pytest.raises(ds.InputError, match=message):
        ds.read(path, n=50)


@pytest.mark.parametrize("labels", ["index", "column", "none"])
def test_large_table_is_not_taken_for_rows_but_square_rows_are_read(labels):
    rows = ds.simulate(variables=60, n=200)
    for table in (rows.corr(), rows.cov()):
        if labels != "index":
            table = table.reset_index(drop=labels == "none")
        with pytest.raises(ds.InputError, match="looks like a table"):
            ds.read(table)
    assert len(ds.read(rows.head(60)).names) == 60


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (",M,SD,a,b,c\na,3,1.1,.80,,\nb,3,.9,.60,.70,\nc,4,1.2,-.36,-.60,.75\n", {}),
        (",a,b,c\na,(.80),,\nb,.60,(.70),\nc,–.36**,− .60,(.75)\n", {}),
        (",a,b,c\na,.80,,\nb,.60,.70,\nc,-.36,-.60,.75\n", {"diagonal": "reliabilities"}),
    ],
)
def test_reliabilities_on_the_diagonal_are_not_variances(tmp_path, text, options):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    table = ds.read(tmp_path / "t.csv", n=300, **options)
    assert table.correlation[2] == pytest.approx([-0.36, -0.6, 1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b,c\na,.80,,\nb,.60,.70,\nc,.36,.60,.75\n", "Set `diagonal`"),
        (",a,b,c\na,1,,\nb,(.60),1,\nc,.36,.60,1\n", "in brackets"),
        (",a,b,c\na,1,,\nb,.60,1,\nc,.36,ns,1\n", "'ns'"),
    ],
)
def test_ambiguous_cell_is_named(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    with pytest.raises(ds.InputError, match=message):
        ds.read(tmp_path / "t.csv", n=300)
