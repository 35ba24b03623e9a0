"""Searches for the highest-scoring DAG under any decomposable score."""
