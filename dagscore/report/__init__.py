"""One self-contained web page for a result or an experiment."""
