"""Pydantic field types that priors, method configs and experiment files share.

An experiment file validates them with a context: `directory`, for relative paths; `inputs` and
`plugins`, lists that collect the files and classes on which results depend; and `sources`, a cache
of the data read. A `$comment` in a JSON Schema names a definition in the experiment schema.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import (
    BeforeValidator,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
)

from dagscore.data.summary import Summary
from dagscore.errors import InputError, suggest_name
from dagscore.graphs.knowledge import KnowledgeConfig
from dagscore.graphs.parsing import LabeledGraph, parse_edges, parse_graph
from dagscore.io.lookup import read_targets, resolve_path
from dagscore.io.options import ReadOptions
from dagscore.names import Edge, Name
from dagscore.priors.interface import GraphPrior, Prior
from dagscore.priors.registry import build_plugin

if TYPE_CHECKING:
    from dagscore.data.dataset import Data
    from dagscore.data.sample import Sample

_SUMMARY_KEYS = ("n", "names", "correlation", "means", "sds")


def build_summary(value: Mapping[str, Any]) -> Summary:
    """Build a `Summary` from a mapping of its arguments."""
    for key in value:
        if key not in _SUMMARY_KEYS:
            raise InputError(f"A summary has no key {key!r}. {suggest_name(key, _SUMMARY_KEYS)}")
    for key in _SUMMARY_KEYS[:3]:
        if key not in value:
            raise InputError(f"A summary needs {key!r}.")
    if not isinstance(value["names"], list | tuple):
        raise InputError("A summary's names are a list.")
    return Summary(**value)


def build_study_sample(study: Data, names: tuple[Name, ...]) -> Sample:
    """Compute an earlier study's statistics for `names`, in that order."""
    from dagscore.data.dataset import build_dataset

    try:
        samples = build_dataset(study, names).samples
    except InputError as error:
        raise InputError(f"In the earlier study: {error}") from None
    if not samples[0].has_units:
        raise InputError("An earlier study needs means and sds, since they set the prior's scale.")
    return min(samples, key=lambda sample: sample.n)


def _validate_study(value: Any, info: ValidationInfo) -> Any:
    from dagscore.data.dataset import as_source

    if isinstance(value, str | Path):
        value = {"file": value}
    if not isinstance(value, Mapping):
        return as_source(value)
    if "file" not in value and "correlation" in value:
        return build_summary(value)
    # Cached, so that the cells of a grid read each file once.
    sources = (info.context or {}).get("sources", {})
    if repr(value) not in sources:
        sources[repr(value)] = _read_study(dict(value), info)
    return sources[repr(value)]


def _read_study(options: dict[str, Any], info: ValidationInfo) -> Any:
    from dagscore.data.table import read

    file = options.pop("file", None)
    if not isinstance(file, str | Path):
        raise InputError("give a `file`, or a summary with `n`, `names` and `correlation`.")
    if isinstance(options.get("targets"), str):
        options["targets"] = read_targets(resolve_path(options["targets"], info.context))
    return read(resolve_path(file, info.context), **dict(ReadOptions.model_validate(options)))


def _serialize_study(study: Any) -> Any:
    if isinstance(study, Summary):
        return study.to_dict()
    return {"file": study.source, **study.options.model_dump(mode="json", exclude_defaults=True)}


def _validate_prior(value: Any, info: ValidationInfo) -> Prior:
    prior = build_plugin(Prior, value, info.context)
    (info.context or {}).get("plugins", []).append(type(prior))
    return prior


def _validate_graph_prior(value: Any, info: ValidationInfo) -> GraphPrior:
    prior = build_plugin(GraphPrior, value, info.context)
    (info.context or {}).get("plugins", []).append(type(prior))
    return prior


Edges = Annotated[
    tuple[Edge, ...],
    PlainValidator(lambda value, info: parse_edges(value, info.context)),
    PlainSerializer(lambda edges: [[str(a), str(b)] for a, b in edges]),
    WithJsonSchema({"type": ["string", "array"]}),
]
"""A set of edges in any form that `read_graph` accepts."""
AnyGraph = Annotated[
    LabeledGraph,
    PlainValidator(lambda value, info: parse_graph(value, info.context)),
    PlainSerializer(str),
    WithJsonSchema({"type": ["string", "array"]}),
]
"""A DAG in any form that `read_graph` accepts."""
AnyKnowledge = Annotated[
    KnowledgeConfig | None,
    BeforeValidator(lambda value: value, json_schema_input_type=KnowledgeConfig | str | None),
]
"""None, a mapping, a pgmpy `ExpertKnowledge` or a knowledge file's path."""
Study = Annotated[
    Any,
    PlainValidator(_validate_study),
    PlainSerializer(_serialize_study),
    WithJsonSchema({"$comment": "data"}),
]
"""A file, alone or as `file` among the options of `read`; any data; or a summary's arguments."""
AnyPrior = Annotated[
    Prior,
    PlainValidator(_validate_prior),
    PlainSerializer(lambda prior: prior.model_dump(mode="json")),
    WithJsonSchema({"$comment": "prior"}),
]
"""A prior, as a name or as a mapping with a `name` and options."""
AnyGraphPrior = Annotated[
    GraphPrior,
    PlainValidator(_validate_graph_prior),
    PlainSerializer(lambda prior: prior.model_dump(mode="json")),
    WithJsonSchema({"$comment": "graph_prior"}),
]
