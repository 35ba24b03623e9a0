"""Plugin discovery, and construction of a prior from a name or a mapping."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, cast

import pluggy
from pydantic import ValidationError

from dagscore.config import describe_validation_error
from dagscore.errors import InputError, PluginError, suggest_name
from dagscore.priors import hooks
from dagscore.priors.interface import GraphPrior, Plugin, Prior, Traits

type PriorSpec = str | Mapping[str, Any] | Prior | None
type GraphPriorSpec = str | Mapping[str, Any] | GraphPrior | None
type Context = Mapping[str, Any] | None

DEFAULT_PRIOR = "auto"
DEFAULT_GRAPH_PRIOR = "multiplicity"

_HOOK_NAMES = ("dagscore_priors", "dagscore_graph_priors")
_KIND_LABELS: dict[type[Plugin], str] = {Prior: "prior", GraphPrior: "graph prior"}


@dataclass
class Registry:
    """The plugin classes by kind and name, and the errors from loading them.

    A name with several classes is a conflict, which is an error only when that name is requested.
    """

    classes: dict[type[Plugin], dict[str, list[type[Plugin]]]] = field(
        default_factory=lambda: {kind: {} for kind in _KIND_LABELS}
    )
    load_errors: list[str] = field(default_factory=list)

    def get_classes[Kind: Plugin](self, kind: type[Kind]) -> dict[str, type[Kind]]:
        """Return the first registered class of each name."""
        return {name: cast(type[Kind], first) for name, (first, *_) in self.classes[kind].items()}

    def find_class[Kind: Plugin](self, kind: type[Kind], name: str) -> type[Kind]:
        """Return the only class registered as `name`."""
        matches = self.classes[kind].get(name)
        if not matches:
            hint = suggest_name(name, self.classes[kind])
            raise InputError(
                " ".join([f"There is no {_KIND_LABELS[kind]} {name!r}.", hint, *self.load_errors])
            )
        if len(matches) > 1:
            raise PluginError(_describe_conflict(matches))
        return cast(type[Kind], matches[0])

    def add_class(self, plugin_class: type[Plugin]) -> None:
        """Register a class, and record a name conflict in `load_errors`."""
        matches = self.classes[_get_kind(plugin_class)].setdefault(plugin_class.name, [])
        if plugin_class not in matches:
            matches.append(plugin_class)
            if len(matches) > 1:
                self.load_errors.append(_describe_conflict(matches))


@cache
def get_registry() -> Registry:
    """Load every entry point once. A failure is recorded and does not affect the others."""
    registry = Registry()
    for entry_point in entry_points(group=hooks.PROJECT):
        try:
            for plugin_class in _load_classes(entry_point):
                registry.add_class(plugin_class)
        except (Exception, SystemExit) as error:
            reason = error if isinstance(error, PluginError) else f"{error!r}."
            registry.load_errors.append(
                f"The plugin {entry_point.name!r} ({entry_point.value}) failed to load: {reason}"
            )
    return registry


def register[Kind: Plugin](plugin: type[Kind]) -> type[Kind]:
    """Register a prior or graph prior under its name in this process.

    Parameters
    ----------
    plugin
        A subclass of `Prior` or `GraphPrior`. It replaces an earlier definition with the same
        qualified name, as when a notebook cell runs again.

    Returns
    -------
    type
        `plugin`, so that this function works as a class decorator.
    """
    classes = get_registry().classes[_get_kind(plugin)]
    matches = classes.get(plugin.name, [])
    if any(_get_qualified_name(match) != _get_qualified_name(plugin) for match in matches):
        raise PluginError(_describe_conflict([*matches, plugin]))
    classes[plugin.name] = [plugin]
    return plugin


def resolve_prior(spec: PriorSpec, context: Context = None) -> Prior:
    """Build the prior that `spec` describes, or the default for None."""
    return _resolve_plugin(Prior, DEFAULT_PRIOR if spec is None else spec, context)


def resolve_graph_prior(spec: GraphPriorSpec) -> GraphPrior:
    """Build the graph prior that `spec` describes, or the default for None."""
    return _resolve_plugin(GraphPrior, DEFAULT_GRAPH_PRIOR if spec is None else spec, None)


def build_plugin[Kind: Plugin](kind: type[Kind], spec: Any, context: Context) -> Kind:
    """Build a plugin. Invalid options raise `ValidationError`, which keeps their location."""
    if isinstance(spec, type) and issubclass(spec, kind):
        return _build_plugin(spec, {}, context)
    if isinstance(spec, kind):
        _get_kind(type(spec))
        return spec
    options = dict(spec) if isinstance(spec, Mapping) else {"name": spec}
    name = options.pop("name", None)
    if not isinstance(name, str):
        raise InputError(
            f"A {_KIND_LABELS[kind]} is a name, or a mapping with a 'name' and its options; "
            f"got {spec!r:.60}."
        )
    return _build_plugin(get_registry().find_class(kind, name), options, context)


def _build_plugin[Kind: Plugin](
    plugin_class: type[Kind], options: dict[str, Any], context: Context
) -> Kind:
    """Instantiate a plugin. An exception other than a validation error is a `PluginError`."""
    label = _KIND_LABELS[_get_kind(plugin_class)]
    try:
        plugin = plugin_class.model_validate(options, context=context)
        if isinstance(plugin, Prior) and not isinstance(plugin.declared(), Traits):
            raise TypeError("its traits must be a dagscore.plugin.Traits")
    except ValidationError, InputError:
        raise
    except Exception as error:
        raise PluginError(
            f"The {label} {plugin_class.name!r} failed on its options: {error!r}."
        ) from error
    return plugin


def _resolve_plugin[Kind: Plugin](kind: type[Kind], spec: Any, context: Context) -> Kind:
    try:
        return build_plugin(kind, spec, context)
    except ValidationError as error:
        name = spec["name"] if isinstance(spec, Mapping) else getattr(spec, "name", spec)
        raise InputError(
            f"In the {_KIND_LABELS[kind]} {name!r}: {describe_validation_error(error)[1]}"
        ) from None


def _load_classes(entry_point: EntryPoint) -> list[type[Plugin]]:
    # One manager for each entry point: pluggy skips a duplicate name silently, and an exception
    # in one hook would discard the results of all the others.
    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    manager.register(entry_point.load())
    manager.check_pending()
    results = [result for name in _HOOK_NAMES for result in getattr(manager.hook, name)()]
    if not results or not all(isinstance(result, Iterable) for result in results):
        raise PluginError(
            "It needs a function dagscore_priors or dagscore_graph_priors, marked @hookimpl, that "
            "returns a list of classes."
        )
    return [plugin_class for result in results for plugin_class in result]


def _get_kind(plugin_class: Any) -> type[Plugin]:
    """Return `Prior` or `GraphPrior`, after checking that the class has a name."""
    for kind in _KIND_LABELS:
        if isinstance(plugin_class, type) and issubclass(plugin_class, kind):
            if not isinstance(getattr(plugin_class, "name", None), str):
                raise PluginError(
                    f'{plugin_class.__name__} needs a line such as name = "mine", with no '
                    "annotation."
                )
            return kind
    raise PluginError(f"{plugin_class!r} must be a subclass of Prior or GraphPrior.")


def _get_qualified_name(plugin_class: type[Plugin]) -> str:
    return f"{plugin_class.__module__}.{plugin_class.__qualname__}"


def _describe_conflict(classes: list[type[Plugin]]) -> str:
    names = " and ".join(map(_get_qualified_name, classes))
    return f"The name {classes[0].name!r} is registered by both {names}. Rename or uninstall one."
