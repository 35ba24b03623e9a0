"""YAML parsing that keeps the line number of every key.

YAML's implicit typing would convert the names `no`, `on`, `1e3` and `010`. Here a key is always a
string, and a value is a number only if the number prints as it was typed. Any other numeral stays
a string until a numeric option converts it.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from dagscore.errors import InputError, KeyPath
from dagscore.io.lookup import read_text

MAX_BYTES = 1_000_000
MAX_VALUES = 300_000
MAX_DEPTH = 40

_CONSTANTS = {"": None, "~": None, "true": True, "false": False, "True": True, "False": False}
_DEFAULT_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map")}


@dataclass
class Document:
    """An experiment's content, its name in messages, and the base of its relative paths."""

    content: Any
    source: str = ""
    directory: Path = Path()
    lines: dict[KeyPath, int] = field(default_factory=dict)

    def build_error(self, path: KeyPath, message: object) -> InputError:
        """Return an error with the line of the key at `path`, or of its nearest ancestor."""
        while path and path not in self.lines:
            path = path[:-1]
        line = f", line {self.lines[path]}" if path in self.lines else ""
        return InputError(f"In {self.source}{line}: {message}" if self.source else message)


def read_document(path: Path) -> Document:
    # PyYAML's own decoder rejects Windows-1252, in which format-1 files may be stored.
    text = read_text(path, MAX_BYTES)
    # Text copied from a web page has no-break spaces where YAML needs plain ones.
    text = re.sub(r"(?m)(^|[:,-])([ \xa0]+)", lambda m: m[1] + " " * len(m[2]), text)
    return parse_document(text, str(path), path.parent)


def parse_document(text: str, source: str, directory: Path = Path()) -> Document:
    document = Document(None, source, directory)
    try:
        # Composing constructs no objects, so a tag cannot execute code.
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        start = error.context_mark
        context = f" ({error.context}, from line {start.line + 1})" if start else ""
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise InputError(f"In {source}, line {line}: {error.problem}{context}.{hint}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{source} is not readable YAML: {error}") from None
    document.content = None if root is None else _convert_node(root, (), document)
    return document


def _convert_node(node: yaml.Node, path: KeyPath, document: Document) -> Any:
    document.lines.setdefault(path, node.start_mark.line + 1)
    if len(document.lines) > MAX_VALUES or len(path) > MAX_DEPTH:
        raise document.build_error(
            path[:1],
            f"with its aliases expanded, the file has over {MAX_VALUES:,} values or "
            f"{MAX_DEPTH} levels.",
        )
    if node.tag not in _DEFAULT_TAGS:
        raise document.build_error(path, f"tags such as {node.tag!r} are not allowed.")
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.style else _parse_scalar(node.value)
    if isinstance(node, yaml.SequenceNode):
        return [_convert_node(item, (*path, i), document) for i, item in enumerate(node.value)]
    mapping: dict[str, Any] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise document.build_error(path, "a key must be a scalar, not a list or a mapping.")
        key_path = (*path, key.value)
        document.lines[key_path] = key.start_mark.line + 1
        if key.value in mapping:
            raise document.build_error(key_path, f"the key {key.value!r} is repeated.")
        mapping[key.value] = _convert_node(value, key_path, document)
    return _apply_merge_key(mapping)


def _apply_merge_key(mapping: dict[str, Any]) -> dict[str, Any]:
    """Expand `<<`. The mapping's own keys take precedence, and then the earlier source's."""
    value: Any = mapping.get("<<")
    sources = value if isinstance(value, list) else [value]
    if not all(isinstance(source, dict) for source in sources):
        return mapping
    del mapping["<<"]
    merged: dict[str, Any] = {}
    for source in sources:
        merged |= {key: value for key, value in source.items() if key not in merged}
    return merged | mapping


def _parse_scalar(text: str) -> Any:
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
        return int(text)
    if re.fullmatch(r"-?[0-9]+\.[0-9]+", text) and repr(float(text)) == text:
        return float(text)
    return _CONSTANTS.get(text, text)
