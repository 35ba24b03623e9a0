"""Size limits, checked before an input exhausts memory."""

from dagscore.errors import InputError

MAX_VARIABLES = 5_000
MAX_LEVELS = 255
MAX_INDICATOR_COLUMNS = 30
MAX_EMBEDDED_COLUMNS = 10_000
MAX_COLUMNS = 100_000
MAX_STORED_CELLS = 250_000_000
"""Values held in memory at once, 2 GB. Complete rows under a Gaussian prior are never stored."""
MAX_TOTAL_WEIGHT = 10**12
MAX_CACHE_BYTES = 4_000_000_000
"""Parsed values in a temporary file, between two passes. A larger table is parsed twice."""
MAX_LINE_CHARACTERS = 10_000_000
MAX_WORKBOOK_BYTES = 500_000_000
"""Uncompressed. Workbooks, and SPSS and Stata files, are not streamed."""
MAX_UNSTREAMED_BYTES = 2_000_000_000

CHUNK_CELLS = 500_000
STREAMING_HINT = "Save it as CSV or parquet, which are read in chunks."


def check_limit(size: int, limit: int, quantity: str, hint: str) -> None:
    """Raise `InputError` if `size` exceeds `limit`."""
    if size > limit:
        raise InputError(f"{quantity}: {size:,}, where the limit is {limit:,}. {hint}")


def check_column_count(column_count: int, source: str) -> None:
    """Raise `InputError` if a table has more than `MAX_COLUMNS` columns."""
    check_limit(column_count, MAX_COLUMNS, f"Columns in {source}", "Remove unused columns.")


def compute_chunk_size(column_count: int) -> int:
    """Return the rows per chunk. A correlation table always fits in the first chunk."""
    return max(CHUNK_CELLS // max(column_count, 1), min(column_count, MAX_VARIABLES) + 16)
