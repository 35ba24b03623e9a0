"""Plots of results. matplotlib is imported on first use."""
