"""Small auxiliary files: tier tables, Tetrad knowledge files and intervention targets."""

import re
from collections.abc import Mapping
from itertools import batched, permutations, product
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from dagscore.errors import InputError
from dagscore.io.cells import is_number
from dagscore.io.encoding import detect_encoding
from dagscore.io.options import ReadOptions
from dagscore.io.text import TextFile
from dagscore.names import Edge

MAX_LINES = 100_000
MAX_FILE_BYTES = 64_000_000
MAX_EDGES = 5_000_000

_TETRAD_SECTIONS = [
    "addtemporal",
    "forbiddirect",
    "requiredirect",
    "forbiddengroup",
    "requiredgroup",
]


class KnowledgeFile(NamedTuple):
    tiers: list[list[str]]
    required: tuple[Edge, ...] = ()
    forbidden: tuple[Edge, ...] = ()


def resolve_path(path: str | PathLike[str], context: Mapping[str, Any] | None = None) -> Path:
    """Resolve an existing path against an experiment's directory, and record it as an input."""
    context = context or {}
    try:
        resolved = Path(context.get("directory", "")) / Path(path).expanduser()
    except RuntimeError:  # The user in "~user" is unknown.
        resolved = Path(path)
    if not resolved.exists():
        raise InputError(f"There is no file {str(resolved)!r:.300}.")
    context.get("inputs", []).append(resolved)
    return resolved


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    """Read and decode a graph, knowledge or experiment file."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise InputError(f"{path} exceeds the limit of {max_bytes:,} bytes.")
        return content.decode(detect_encoding(content) or "utf-8").removeprefix("\ufeff")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path} is not a text file. Save it as UTF-8 text or CSV.") from None


def read_knowledge(path: Path) -> KnowledgeFile:
    """Read a Tetrad knowledge file or a tier table."""
    if path.suffix.lower() not in (".csv", ".gz", ".bz2", ".xz"):
        lines = [line.strip() for line in read_text(path).splitlines()]
        lines = [line for line in lines if line and not line.startswith(("//", "#"))]
        if lines and lines[0].lower() in ("/knowledge", *_TETRAD_SECTIONS):
            return _parse_tetrad_knowledge(lines, path)
    return KnowledgeFile(read_tiers(path))


def _parse_tetrad_knowledge(lines: list[str], path: Path) -> KnowledgeFile:
    sections: dict[str, list[list[str]]] = {key: [] for key in _TETRAD_SECTIONS}
    section = None
    for line in lines[lines[0].lower() == "/knowledge" :]:
        if line.lower() in sections:
            section = line.lower()
            continue
        tokens = [token.strip('"') for token in re.findall(r'"[^"]*"|[^\s,]+', line)]
        if (
            not (section and tokens)
            or (section == "addtemporal" and not re.fullmatch(r"\d{1,9}[*-]{0,2}", tokens[0]))
            or (section.endswith("direct") and len(tokens) != 2)
        ):
            raise InputError(
                f"In {path}, cannot parse the line {line!r:.80}. Expected a section name, a tier "
                "such as '1 a b' under addtemporal, or an edge such as 'a b'."
            )
        sections[section].append(tokens)

    def list_edges(direct_key: str, group_key: str) -> list[Edge]:
        if len(sections[group_key]) % 2:
            raise InputError(
                f"In {path}, {group_key} needs pairs of lines: parents, then children."
            )
        edges: list[Edge] = [(parent, child) for parent, child in sections[direct_key]]
        for parents, children in batched(sections[group_key], 2, strict=True):
            check_edge_count(len(edges) + len(parents) * len(children))
            edges += product(parents, children)
        return edges

    tiers: dict[int, list[str]] = {}
    flags: dict[int, str] = {}
    for label, *names in sections["addtemporal"]:
        number = int(label.rstrip("*-"))
        tiers.setdefault(number, []).extend(names)
        flags[number] = flags.get(number, "") + label
    forbidden = list_edges("forbiddirect", "forbiddengroup")
    for number, names in tiers.items():
        if "*" in flags[number]:  # No edge within the tier.
            check_edge_count(len(forbidden) + len(names) ** 2)
            forbidden += permutations(names, 2)
        if "-" in flags[number]:  # No edge that skips the next tier.
            children = [name for other in tiers if other > number + 1 for name in tiers[other]]
            check_edge_count(len(forbidden) + len(names) * len(children))
            forbidden += product(names, children)
    required = list_edges("requiredirect", "requiredgroup")
    return KnowledgeFile([tiers[key] for key in sorted(tiers)], tuple(required), tuple(forbidden))


def check_edge_count(edge_count: int) -> None:
    """Refuse a group notation that expands to more than `MAX_EDGES` edges."""
    if edge_count > MAX_EDGES:
        raise InputError(f"The input expands to {edge_count:,} edges; the limit is {MAX_EDGES:,}.")


def read_tiers(path: Path) -> list[list[str]]:
    """Read a table of variables and tier numbers, with or without a header."""
    rows = _read_rows(path)
    body = rows if is_number(rows[0][1]) else rows[1:]
    tiers: dict[float, list[str]] = {}
    for name, tier in _select_columns(rows, "tier") or [(row[0], row[1]) for row in body]:
        if not re.fullmatch(r"-?\d+([.,]\d+)?", tier):
            raise InputError(f"In {path}, the tier of {name!r} must be a number, not {tier!r}.")
        tiers.setdefault(float(tier.replace(",", ".")), []).append(name)
    if not tiers:
        raise InputError(f"{path} lists no variable and tier.")
    return [tiers[number] for number in sorted(tiers)]


def read_targets(path: Path) -> dict[str, list[str]]:
    """Read a table of conditions with a column `target`, one row per target."""
    targets: dict[str, list[str]] = {}
    for condition, target in _select_columns(_read_rows(path), "target"):
        targets.setdefault(condition, []).extend(filter(None, [target]))
    if not targets:
        raise InputError(f"{path} needs a header, a column of conditions and a column 'target'.")
    return targets


def _select_columns(rows: list[list[str]], value_header: str) -> list[tuple[str, str]]:
    """Pair the first other column with the column `value_header`, below the header row."""
    for start, row in enumerate(rows, 1):
        headers = [cell.casefold().removesuffix("s") for cell in row]
        if value_header in headers and sum(map(bool, row)) > 1:
            value_index = headers.index(value_header)
            key_index = next(i for i, cell in enumerate(row) if cell and i != value_index)
            return [(cells[key_index], cells[value_index]) for cells in rows[start:]]
    return []


def _read_rows(path: Path) -> list[list[str]]:
    """Read the non-empty rows, padded to equal width."""
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}.")
    rows = [row for row in TextFile(path, ReadOptions()).read_lines(MAX_LINES + 1) if any(row)]
    width = max(map(len, rows), default=0)
    if len(rows) > MAX_LINES or width < 2:
        raise InputError(
            f"{path} must be a table of two or more columns and 1 to {MAX_LINES:,} rows."
        )
    return [[*row, *[""] * (width - len(row))] for row in rows]
