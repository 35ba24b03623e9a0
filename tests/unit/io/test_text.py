"""Delimited text in any dialect gives the clean file's values."""

import contextlib
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dagscore as ds
from dagscore.data.dataset import build_dataset
from table_files import (
    BODY,
    CLEAN,
    CSV,
    HEADER,
    LABELED,
    assert_values,
    use_small_chunks,
    write_file,
)

TOTALS = ",".join(f"{total:.4f}" for total in CLEAN.sum())


def format_with_marks(thousands, decimal, separator=";"):
    marks = str.maketrans(",.", thousands + decimal)
    cells = CLEAN.map(lambda value: f"{value:,}".translate(marks))
    return cells.to_csv(index=False, sep=separator)


DIALECTS = {
    "semicolons": CLEAN.to_csv(index=False, sep=";"),
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "bars": CLEAN.to_csv(index=False, sep="|"),
    "aligned": CLEAN.to_string(index=False),
    "aligned with an index": CLEAN.to_string(),
    "aligned, then a tab and a name": "größe income y car\n"
    + "".join(f'{a}   {b}   {c}\t"ford {c}"\n' for a, b, c in CLEAN.itertuples(index=False)),
    "aligned decimal commas": CLEAN.to_string(index=False, decimal=","),
    "spaces and decimal commas": CLEAN.to_csv(index=False, sep=" ", decimal=","),
    "tabs and thousands spaces": format_with_marks(" ", ",", "\t"),
    "metadata above": "Exported,2020-11-19,\nRows,40,\n,,\n" + CSV,
    "decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "thousands commas": format_with_marks(",", ".", ","),
    "thousands points": format_with_marks(".", ","),
    "thousands spaces": format_with_marks("\u00a0", ","),
    "thousands apostrophes": format_with_marks("'", "."),
    "minus signs": CSV.replace("-", "−"),
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "windows-1252": CSV.encode("cp1252"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "double spaced": CSV.replace("\n", "\n\n"),
    "empty rows": CSV.replace("\n", "\n,,\n   \n", 3) + ",,\n,,\n",
    "title": "Trial 7, as of May\n\n" + CSV,
    "padded title": "Trial 7,,\n,,\n" + CSV,
    "comments": "# made in 2020\n# rows: 40\n" + CSV,
    "separator line": "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
    "commented header": f"# {CSV}".replace(",", " "),
    "units": f"{HEADER}\n(cm),EUR,-\n{BODY}".replace("EUR", "-"),
    "groups above": "body,money,\n" + CSV,
    "footnote": CSV + "\nSource: our own survey\n",
    "labeled totals": LABELED.to_csv(index=False) + f"Total,{TOTALS}\nMean,1,2,3\n",
    "bare totals": CSV + TOTALS,
    "all quoted": CLEAN.to_csv(index=False, quoting=1),
    "spaces around": CSV.replace(",", " , "),
    "trailing separators": CSV.replace("\n", ",\n"),
    "trailing separators below the header": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "saved index": CLEAN.sample(frac=1, random_state=1).sort_index().to_csv(),
    "r row names": LABELED.set_index("who").to_csv(sep=" ", index_label=False, quoting=2),
    "line break in text": LABELED.replace("p 3", "p\n3").to_csv(index=False),
}


@pytest.mark.parametrize("kind", DIALECTS)
def test_dialect_equals_the_clean_file(kind, tmp_path):
    assert_values(write_file(tmp_path, DIALECTS[kind]))


@pytest.mark.parametrize("kind", DIALECTS)
def test_dialect_is_read_in_chunks(kind, tmp_path, monkeypatch):
    use_small_chunks(monkeypatch)
    assert_values(write_file(tmp_path, DIALECTS[kind]))


@given(
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from([".", ","]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "A title\n", "# one\n# two\n\n"]),
    st.booleans(),
)
def test_combined_dialect_features(
    tmp_path_factory, separator, decimal, encoding, end, title, index
):
    text = title + LABELED.to_csv(sep=separator, decimal=decimal, index=index)
    path = tmp_path_factory.mktemp("dialects") / "data.txt"
    path.write_bytes(text.replace("\n", end).encode(encoding))
    assert_values(path)


def test_skipped_lines_are_listed(tmp_path):
    notes = " ".join(
        build_dataset(write_file(tmp_path, f"My trial\n{CSV}{TOTALS}\nSource: us\n")).notes
    )
    assert re.findall(r"Line (\d+) is not a row", notes) == ["1", "43", "44"]


def test_other_encodings_are_an_option(tmp_path):
    path = write_file(tmp_path, CSV.replace("größe", "рост").encode("cp1251"))
    assert ds.read(path, encoding="cp1251").names[0] == "рост"
    with pytest.raises(ds.InputError, match="`encoding`"):
        ds.read(path, encoding="utf-8")


FUZZ_CELLS = ["1", "0", "3.5", "-0.25", "1,5", "", "NA", "x", "M", "#", '"', "—", "Total", "1e308"]


@pytest.mark.filterwarnings("error")
@settings(max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from(FUZZ_CELLS), min_size=2, max_size=4), max_size=8),
    st.sampled_from(",;\t "),
    st.sampled_from([{}, {"n": 20}, {"header": True}, {"header": False}, {"skip": 1}]),
)
def test_any_text_is_read_or_rejected(tmp_path_factory, lines, separator, options):
    path = tmp_path_factory.getbasetemp() / "scraps.csv"
    path.write_text("\n".join(map(separator.join, lines)), "utf-8")
    with contextlib.suppress(ds.InputError):
        assert np.isfinite(build_dataset(ds.read(path, **options)).samples[0].correlation).all()


@pytest.mark.parametrize(
    ("header", "encoding"),
    [("CO₂,NO₂,O₃", "utf-8"), ("IL-1β,TNF-α,IFN-γ", "utf-8"), ("ção,São,Ações", "cp1252")],
)
def test_header_is_decoded(tmp_path, header, encoding):
    path = write_file(tmp_path, f"{header}\n{BODY}".encode(encoding))
    assert ds.read(path).names == tuple(header.split(","))


def test_utf8_after_an_ascii_prefix_is_decoded(tmp_path):
    path = write_file(tmp_path, "a,b,gas\n" + "1.5,2.5,air\n" * 30_000 + "3.5,1.5,CO₂\n")
    assert ds.read(path).rows.head.iloc[-1, -1] == "CO₂"


@pytest.mark.parametrize("separator", ["§", "¦", "；", "\u00a0"])
def test_non_ascii_delimiter(tmp_path, separator):
    frame = pd.concat([LABELED.replace("p 3", f"p,{separator}\n3")] * 6)
    text = "Title\n" + frame.to_csv(index=False, sep=separator, decimal=",")
    assert_values(write_file(tmp_path, text), frame[list(CLEAN)], separator=separator)
    for line in (f"p{separator}1,5", separator.join("p1234")):
        with pytest.raises(ds.InputError, match="cells, where other rows have 4"):
            ds.read(write_file(tmp_path, f"{text}{line}\n"), separator=separator)
