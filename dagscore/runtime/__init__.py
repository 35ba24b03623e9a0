"""Infrastructure for long computations: compilation, threads and progress bars."""
