"""Background knowledge: its config, and its conversion to constraint matrices."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

import numpy as np
from pydantic import (
    Field,
    ModelWrapValidatorHandler,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from dagscore.config import Config, validate_config
from dagscore.data.dataset import Dataset
from dagscore.errors import InputError
from dagscore.graphs.dags import Dag, convert_matrix_to_dag, list_arcs, sort_topologically
from dagscore.graphs.parsing import parse_edges
from dagscore.io.lookup import read_knowledge, resolve_path
from dagscore.names import Bools, Edge, Name, NameIndex, build_edge_mask

type Knowledge = Any
"""None, a pgmpy `ExpertKnowledge`, a knowledge file's path, or a mapping with `required`,
`forbidden` and `tiers`."""

_EDGE_KEYS = ("required", "forbidden", "search_space")


class KnowledgeConfig(Config):
    """Background knowledge about the graph."""

    required: tuple[Edge, ...] = ()
    """Edges that every graph contains, in any graph format."""
    forbidden: tuple[Edge, ...] = ()
    """Edges that no graph contains. Forbidding a -> b still allows b -> a."""
    tiers: tuple[tuple[str, ...], ...] = ()
    """Lists of variables, earliest first; or a tier table's or Tetrad knowledge file's path."""
    search_space: SkipJsonSchema[tuple[Edge, ...]] = Field((), exclude_if=lambda edges: not edges)
    """The only edges allowed, from pgmpy's `ExpertKnowledge`. Empty allows every edge."""

    def list_names(self) -> dict[str, list[Name]]:
        """List the variables that each key refers to."""
        return {
            key: list(dict.fromkeys(name for group in groups for name in group))
            for key, groups in self
        }

    @field_validator(*_EDGE_KEYS, mode="plain", json_schema_input_type=str | list[Any])
    @classmethod
    def _parse_edges(cls, value: Any, info: ValidationInfo) -> tuple[Edge, ...]:
        if value is None:
            return ()
        return parse_edges(value, info.context, is_dag=info.field_name == "required")

    @field_serializer(*_EDGE_KEYS)
    def _serialize_edges(self, edges: tuple[Edge, ...]) -> list[list[str]]:
        return [[str(parent), str(child)] for parent, child in edges]

    @field_validator("tiers", mode="before", json_schema_input_type=str | list[Any])
    @classmethod
    def _parse_tiers(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str | PathLike):
            return read_knowledge(resolve_path(value, info.context)).tiers
        if not isinstance(value, list | tuple | None):
            raise InputError(f"expected lists of names or a file's path, not {value!r:.60}.")
        return [_list_tier_names(tier) for tier in value or ()]

    @model_validator(mode="wrap")
    @classmethod
    def _convert_source(
        cls, value: Any, handler: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        if isinstance(value, str | PathLike):
            value = {"tiers": value}
        elif hasattr(value, "temporal_order"):
            value = {
                "required": value.required_edges,
                "forbidden": value.forbidden_edges,
                "tiers": value.temporal_order,
                "search_space": value.search_space,
            }
        elif not isinstance(value, Mapping | cls):
            raise InputError(
                "expected a mapping with 'required', 'forbidden' and 'tiers', a knowledge file's "
                f"path or a pgmpy ExpertKnowledge, not {type(value).__name__}."
            )
        config = handler(value)
        if not (isinstance(value, Mapping) and isinstance(value.get("tiers"), str | PathLike)):
            return config
        # A Tetrad knowledge file also lists edges.
        file = read_knowledge(resolve_path(value["tiers"], info.context))
        required, forbidden = config.required + file.required, config.forbidden + file.forbidden
        return config.model_copy(update={"required": required, "forbidden": forbidden})


def _list_tier_names(tier: Any) -> list[str]:
    if isinstance(tier, str | Mapping) or not isinstance(tier, Iterable):
        return [] if tier is None else [str(tier)]
    return [str(name) for name in tier]


@dataclass(frozen=True, eq=False)
class Constraints:
    """The set of allowed DAGs. Matrices are indexed [parent, child]; required implies allowed."""

    allowed: Bools
    required: Bools
    max_parents: int
    tiers: tuple[tuple[int, ...], ...] = ()
    """The nodes of each tier, earliest first. `allowed` already reflects them."""

    def find_violation(self, dag: Dag, names: Sequence[Name]) -> str | None:
        """Describe the first constraint that `dag` violates, or return None."""
        for parent, child in list_arcs(dag):
            if not self.allowed[parent, child]:
                return (
                    f"has the edge {names[parent]} -> {names[child]}, which the knowledge or an "
                    "exogenous variable rules out"
                )
        for parent, child in np.argwhere(self.required).tolist():
            if parent not in dag[child]:
                return f"lacks the required edge {names[parent]} -> {names[child]}"
        if max(map(len, dag)) > self.max_parents:
            return f"gives a variable more than {self.max_parents} parents"
        return None


def build_constraints(
    dataset: Dataset,
    knowledge: Knowledge = None,
    max_parents: int | None = None,
    others: Sequence[Name] = (),
) -> Constraints:
    """Validate `knowledge` against `dataset` and itself, and convert it to matrices.

    `others` are the data's unused variables. Knowledge about them is validated, then dropped.
    """
    used_names = {str(name) for name in dataset.names}
    names = (*dataset.names, *(name for name in others if str(name) not in used_names))
    p = len(dataset.names)
    config = validate_config(KnowledgeConfig, {} if knowledge is None else knowledge, "knowledge")
    required = build_edge_mask(config.required, names)
    into_exogenous = np.zeros_like(required)
    into_exogenous[:p, :p] = dataset.forbidden
    forbidden_masks = {
        "forbidden": build_edge_mask(config.forbidden, names),
        "against the tiers": _build_tier_mask(config.tiers, names),
        "into an exogenous variable": into_exogenous,
    }
    if config.search_space:
        forbidden_masks["outside the search space"] = ~build_edge_mask(config.search_space, names)
    allowed = ~np.eye(len(names), dtype=np.bool_)
    for reason, forbidden in forbidden_masks.items():
        allowed &= ~forbidden
        for parent, child in np.argwhere(required & forbidden) if config.required else ():
            raise InputError(
                f"The edge {names[parent]} -> {names[child]} is both required and {reason}."
            )
    if config.required:
        sort_topologically(convert_matrix_to_dag(required), names, "The set of required edges")
    required = required[:p, :p].copy()
    max_parents = _resolve_max_parents(max_parents, required, names)
    name_index = NameIndex(names)
    tiers = (sorted({name_index[name] for name in tier} & set(range(p))) for tier in config.tiers)
    used_tiers = tuple(tuple(tier) for tier in tiers if tier)
    return Constraints(allowed[:p, :p] & ~required.T, required, max_parents, used_tiers)


def _build_tier_mask(tiers: Sequence[Sequence[str]], names: Sequence[Name]) -> Bools:
    """Mask the edges from a later tier to an earlier one. Other variables are unconstrained."""
    tier_indices, name_index = np.full(len(names), np.nan), NameIndex(names)
    for tier_index, tier in enumerate(tiers):
        for name in tier:
            if tier_indices[name_index[name]] < tier_index:
                raise InputError(f"The variable {name!r} is in two tiers.")
            tier_indices[name_index[name]] = tier_index
    return tier_indices[:, None] > tier_indices[None, :]


def _resolve_max_parents(max_parents: int | None, required: Bools, names: Sequence[Name]) -> int:
    if max_parents is None:
        return len(required) - 1
    if not isinstance(max_parents, int | np.integer) or max_parents < 0:
        raise InputError(f"max_parents must be a non-negative integer, not {max_parents!r}.")
    parent_counts = required.sum(axis=0)
    if parent_counts.max() > max_parents:
        raise InputError(
            f"{str(names[int(parent_counts.argmax())])!r} has {parent_counts.max()} "
            "required parents, "
            f"but max_parents is {max_parents}."
        )
    return min(int(max_parents), len(required) - 1)
