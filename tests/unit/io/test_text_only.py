"""The layout of tables that hold no number."""

import numpy as np
import pandas as pd
import pytest

import dagscore as ds
from typed_priors import build_typed_dataset, decode_rows

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "smoker": rng.choice(["smoker", "non smoker"], 40),
        "cough": ["yes", *rng.choice(["yes", "no"], 39)],
        "chest pain": ["yes", *rng.choice(["yes", "no", "not sure"], 39)],
    }
)


def read_labels(tmp_path, text, **options):
    (tmp_path / "data.csv").write_text(text)
    return decode_rows(build_typed_dataset(ds.read(tmp_path / "data.csv", **options)).samples[0])


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("title", ["", "Survey of patients\n\n", "Survey{0}{0}\n"])
def test_header_is_found(tmp_path, delimiter, title):
    text = title.format(delimiter) + FRAME.to_csv(index=False, sep=delimiter) + "Source: clinic\n"
    assert read_labels(tmp_path, text) == FRAME.to_dict("list")


def test_first_row_of_a_table_without_header_is_kept(tmp_path):
    labels = read_labels(tmp_path, FRAME.to_csv(index=False, header=False))
    assert labels == FRAME.set_axis(["V1", "V2", "V3"], axis=1).to_dict("list")
    text = FRAME.iloc[:, :2].to_csv(index=False, header=False)
    with pytest.raises(ds.InputError, match="could be a header or data"):
        read_labels(tmp_path, text)
    assert read_labels(tmp_path, text, header=False)["V2"] == FRAME["cough"].tolist()


def test_short_row_is_refused(tmp_path):
    with pytest.raises(ds.InputError, match=r"Line 42 .* has 2 cells"):
        read_labels(tmp_path, FRAME.to_csv(index=False) + "smoker,no\nsmoker,no,no\n")


def test_sheet_of_text_is_found_after_an_empty_one(tmp_path):
    with pd.ExcelWriter(tmp_path / "data.xlsx") as writer:
        pd.DataFrame().to_excel(writer, sheet_name="empty")
        FRAME.to_excel(writer, sheet_name="answers", index=False, startrow=2)
    (sample,) = build_typed_dataset(tmp_path / "data.xlsx").samples
    assert decode_rows(sample) == FRAME.to_dict("list")


SURVEY = pd.DataFrame({"smokes": ["yes", "no"] * 15, "region": ["north", "south", "west"] * 10})
SURVEY = SURVEY.assign(sex=["F"] * 15 + ["M"] * 15)
SURVEY_TEXT = SURVEY.to_csv(index=False)


@pytest.mark.parametrize(
    "text",
    [
        "Survey,final,\nRegion,all,\n" + SURVEY_TEXT,
        "Wave,3,\n" + SURVEY_TEXT,
        SURVEY_TEXT.replace("\n", "\nDo you smoke?,Where do you live?,Your sex\nQ1,Q2,Q3\n", 1),
        SURVEY.to_csv(),
        SURVEY.to_csv(sep=" ", index_label=False, quoting=1),
    ],
    ids=["title", "numeric title", "question texts", "pandas index", "R row names"],
)
def test_titles_question_texts_and_row_names_are_not_levels(tmp_path, text):
    (tmp_path / "survey.csv").write_text(text)
    table = ds.read(tmp_path / "survey.csv")
    assert table.types == {"smokes": "binary", "region": "nominal", "sex": "binary"}
    assert "30 rows" in ds.compare(table, ["smokes -> sex", "sex"]).basis


def test_repeated_header_is_refused(tmp_path):
    (tmp_path / "survey.csv").write_text(SURVEY_TEXT * 2)
    with pytest.raises(ds.InputError, match=r"Line 32 .* repeats the header"):
        ds.read(tmp_path / "survey.csv", header=True)
