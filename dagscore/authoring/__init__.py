"""Tools for plugin authors: a package template and conformance checks."""
