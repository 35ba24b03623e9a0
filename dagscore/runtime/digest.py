"""Digests of source files, which key compilation caches and provenance records."""

import hashlib
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path


@cache
def compute_package_digest(package_name: str) -> str:
    """Hash the source files of an imported top-level package.

    A single module stands for the Python files in its directory, which hold its helpers.
    """
    module = sys.modules.get(package_name)
    if directories := getattr(module, "__path__", None):
        paths = [path for directory in directories for path in Path(directory).rglob("*.py")]
    elif file := getattr(module, "__file__", None):
        paths = list(Path(file).parent.glob("*.py"))
    else:
        paths = []
    digest = hashlib.sha256()
    for path in sorted(paths):
        with suppress(OSError):  # Python cannot import an unreadable file either.
            digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()
