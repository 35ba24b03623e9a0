"""Stata files."""

import re
from pathlib import Path

import pandas as pd

from dagscore.io.limits import MAX_UNSTREAMED_BYTES, STREAMING_HINT, check_limit
from dagscore.io.options import ReadOptions
from dagscore.io.rows import Rows, collect_value_labels, set_row_numbers

# pandas converts only some of these: not left-aligned formats, business dates or the old %m.
_DATE_FORMAT = re.compile("%-?(t[cCdwmqhyb]|[dwmqhy])")


def read_stata(path: Path, options: ReadOptions) -> Rows:
    """Read the whole file. Labeled values keep their codes, which a Gaussian prior scores."""
    import pyreadstat

    check_limit(path.stat().st_size, MAX_UNSTREAMED_BYTES, f"Bytes in {path}", STREAMING_HINT)
    frame = pd.read_stata(path, convert_categoricals=False)
    metadata = pyreadstat.read_dta(path, metadataonly=True)[1]
    formats = metadata.original_variable_types.values()
    roles = {j: "date" for j, name in enumerate(formats) if _DATE_FORMAT.match(name or "")}
    labels = collect_value_labels(metadata)
    return Rows.from_frame(set_row_numbers(frame), str(path), options, roles=roles, **labels)
