"""SPSS files."""

from pathlib import Path

from dagscore.io.limits import MAX_UNSTREAMED_BYTES, STREAMING_HINT, check_limit
from dagscore.io.options import ReadOptions
from dagscore.io.rows import Rows, collect_value_labels, set_row_numbers

# The date formats that pyreadstat returns as numbers, by prefix.
_DATE_FORMATS = ("MOYR", "QYR", "WKYR", "MONTH", "WKDAY")


def read_spss(path: Path, options: ReadOptions) -> Rows:
    """Read the whole file. Labeled values keep their codes, which a Gaussian prior scores."""
    import pyreadstat

    check_limit(path.stat().st_size, MAX_UNSTREAMED_BYTES, f"Bytes in {path}", STREAMING_HINT)
    frame, metadata = pyreadstat.read_sav(path)
    formats = (metadata.original_variable_types[name] or "" for name in frame)
    roles = {j: "date" for j, name in enumerate(formats) if name.startswith(_DATE_FORMATS)}
    labels = collect_value_labels(metadata)
    return Rows.from_frame(set_row_numbers(frame), str(path), options, roles=roles, **labels)
