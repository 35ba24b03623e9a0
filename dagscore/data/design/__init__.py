"""Dependent rows: groups, series and repeated rows. docs/dependent-rows.md has the method."""
