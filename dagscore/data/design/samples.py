"""The rows on which a prior is resolved when the table is dependent."""

from dataclasses import replace

import numpy as np

from dagscore.data.block import Block
from dagscore.data.design.design import Design, arrange_rows
from dagscore.data.design.detection import DesignDetector
from dagscore.data.sample import Sample
from dagscore.data.scan import Scan, build_typed_sample
from dagscore.data.subsample import MAX_RESERVOIR_ROWS


def build_resolve_samples(
    sample: Sample, scan: Scan, detector: DesignDetector, design: Design
) -> list[Sample]:
    """Return the sample with residuals in its continuous columns and, for groups, the raw one.

    Tests of linearity on dependent rows would find curves between any two series.
    """
    schema, raw = scan.schema, replace(sample, is_dependent=design.is_adjusted)
    assert sample.rows is not None
    if detector.has_weights:
        return [raw]
    block, keys = detector.read_rows(design)
    if len(block.values) == len(sample.rows) == sample.n:
        values = sample.rows
    elif detector.has_ranks:  # The first rows are not on the scale of the ranks of all rows.
        return [raw]
    else:
        values = block.values.copy()
        if fences := scan.get_fences(schema.names):
            values[fences.find_outliers(values)] = np.nan
        schema.encode_rows(values)
    is_nominal = [each == "nominal" for each in schema.types]
    arrangement = arrange_rows(design, Block(values), keys, schema.names, is_nominal)
    is_continuous = np.array(schema.types) == "continuous"
    rows = arrangement.adjust_columns(values, is_continuous & arrangement.is_adjusted)
    n = round(sample.n * len(rows) / len(values))
    rows = rows[:: 1 + (len(rows) - 1) // MAX_RESERVOIR_ROWS]
    adjusted = replace(build_typed_sample(schema, rows, n), is_dependent=arrangement.is_adjusted)
    return [adjusted, raw] if arrangement.is_adjusted and not design.max_lag else [adjusted]
