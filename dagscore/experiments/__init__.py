"""Experiment files: parsing, validation, execution and stored results."""
