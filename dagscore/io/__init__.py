"""Readers and writers of tables, correlation tables, graphs and knowledge."""
