"""The JSON Schema of experiment files, with the installed priors' options, for editors."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from dagscore.experiments.experiment import FORMAT, ExperimentConfig
from dagscore.experiments.kinds import KINDS
from dagscore.io.options import ReadOptions
from dagscore.priors.interface import GraphPrior, Prior
from dagscore.priors.registry import get_registry

_SUMMARY_SCHEMA = {"type": "object", "required": ["n", "names", "correlation"]}


def build_experiment_schema() -> dict[str, Any]:
    plugins = {
        key: get_registry().get_classes(kind)
        for key, kind in (("prior", Prior), ("graph_prior", GraphPrior))
    }
    models: list[type[BaseModel]] = [ExperimentConfig, ReadOptions, *KINDS.values()]
    models += [model for classes in plugins.values() for model in classes.values()]
    references, model_schemas = models_json_schema([(model, "validation") for model in models])
    definitions = model_schemas["$defs"]

    def build_model_schema(model: type[BaseModel], **extra: Any) -> dict[str, Any]:
        definition = definitions[references[model, "validation"]["$ref"].rpartition("/")[2]]
        return {
            **definition,
            "properties": {**definition.get("properties", {}), **extra},
            "required": [],
        }

    for key, classes in plugins.items():
        with_options = [
            build_model_schema(model, name={"const": name}) for name, model in classes.items()
        ]
        definitions[key] = {"anyOf": [{"enum": list(classes)}, *with_options]}
    file = build_model_schema(
        ReadOptions, file={"type": "string"}, targets={"type": ["string", "object"]}
    )
    definitions["data"] = {"anyOf": [{"type": "string"}, file, _SUMMARY_SCHEMA]}
    prior = {"$ref": "#/$defs/prior"}
    top_level = build_model_schema(ExperimentConfig)["properties"]
    top_level["format"] |= {"const": FORMAT}
    top_level["kind"] |= {"enum": list(KINDS)}
    top_level["priors"] |= {"items": prior, "additionalProperties": prior}
    schema: dict[str, Any] = _resolve_placeholders(
        {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": "dagscore experiment",
            "type": "object",
            "properties": top_level,
            "required": ["format", "kind"],
            "allOf": [
                {
                    "if": {"properties": {"kind": {"const": name}}},
                    "then": build_model_schema(kind, **top_level),
                }
                for name, kind in KINDS.items()
            ],
            "$defs": definitions,
        }
    )
    return schema


def _resolve_placeholders(node: Any) -> Any:
    """Replace the `$comment` placeholders of the shared option types with references."""
    if isinstance(node, list):
        return [_resolve_placeholders(item) for item in node]
    if not isinstance(node, Mapping):
        return node
    resolved = {key: _resolve_placeholders(value) for key, value in node.items()}
    if "$comment" in resolved:
        resolved["$ref"] = f"#/$defs/{resolved.pop('$comment')}"
    return resolved
