"""Group labels, such as school numbers, that a graph names as a variable."""

from collections.abc import Sequence
from dataclasses import replace

from dagscore.data.design.detection import DesignDetector
from dagscore.data.scan import Scan
from dagscore.data.table import Table
from dagscore.errors import InputError
from dagscore.io.limits import MAX_LEVELS


def declare_group_labels(tables: Sequence[Table], scan: Scan) -> list[Table] | None:
    """Declare nominal the numeric variable that would be detected as `group` if it were not named.

    Its numbers are labels, so a slope or a spline in them adjusts for almost nothing. Return None
    if `scan` has no such variable.
    """
    options, first_rows = tables[0].options, scan.rows[:8]
    is_whole = ~(first_rows % 1 > 0).any(axis=0)
    schema = scan.schema
    candidates = {
        str(name)
        for name, variable, flag in zip(schema.names, schema.variables, is_whole, strict=True)
        if flag and variable.is_numeric and variable.type != "binary"
    }
    if options.group is not None or not candidates:
        return None
    # The detector skips a column that `columns` lists, and a series is of no concern here.
    relaxed = options.model_copy(update={"columns": (), "time": False, "max_lag": None})
    probes = [replace(table, options=relaxed) for table in tables]
    group = DesignDetector(probes, None, scan).detect_design().group
    if group not in candidates:
        return None
    if tables[0].rows.sample_column(tables[0].columns.indices[group]).nunique() > MAX_LEVELS:
        raise InputError(
            f"The column {group!r} labels more than {MAX_LEVELS} groups, which is the limit for a "
            "categorical variable. Leave it out of the graph, and the rows are compared within its "
            "groups. If its numbers are quantities, declare it continuous in `types`."
        )
    declared = options.model_copy(update={"types": {**options.types, group: "nominal"}})
    return [replace(table, options=declared) for table in tables]
