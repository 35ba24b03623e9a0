"""From a prior and data to the evidence of families, for Python and for compiled callers."""
