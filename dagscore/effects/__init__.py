"""Regression adjustment: total effects, and fitted curves and group means."""
