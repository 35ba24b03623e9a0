"""The config that declares a method's parameters once, for Python, YAML and the command line."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from textwrap import fill
from typing import Any, ClassVar, Self

from pydantic import Field, NonNegativeInt

from dagscore.config import Config, validate_config
from dagscore.data.dataset import Data
from dagscore.data.sample import DEFAULT_SEED
from dagscore.errors import KeyPath, locate_errors
from dagscore.names import Name
from dagscore.priors.interface import Prior
from dagscore.priors.options import AnyPrior
from dagscore.priors.registry import resolve_prior
from dagscore.results.base import Result
from dagscore.scoring.problem import build_problem

type NameReferences = Iterator[tuple[KeyPath, Sequence[Name]]]


class MethodConfig(Config):
    """The parameters of a method. Each field is a keyword argument, a YAML key and a flag."""

    positional_fields: ClassVar[tuple[str, ...]] = ()
    """The fields that the command takes as arguments after the data file."""
    command_help: ClassVar[str] = ""
    """Text for `--help`, below the method's summary."""
    method_text: ClassVar[str]
    """The methods paragraph of the report."""

    prior: AnyPrior = Field(default_factory=lambda: resolve_prior(None))
    """A prior's name, or a mapping with its `name` and options."""
    seed: NonNegativeInt = DEFAULT_SEED
    """The same seed gives the same result."""

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Self:
        """Validate the arguments of the public function. None stands for the default."""
        given = {key: value for key, value in arguments.items() if value is not None}
        return validate_config(cls, given, "")

    def run_analysis(self, data: Any, threads: int | None) -> Result:
        """Apply the method to `data`."""
        raise NotImplementedError

    def list_priors(self) -> list[Prior]:
        return [self.prior]

    def iter_name_references(self) -> NameReferences:
        """Yield the path of each setting that names variables, with those names."""
        if (knowledge := getattr(self, "knowledge", None)) is not None:
            yield from (
                (("knowledge", key), names) for key, names in knowledge.list_names().items()
            )

    def validate_inputs(self, data: Data) -> None:
        """Raise `ConfigError` for what `run_analysis` would refuse, without the long work."""
        self.validate_priors(data, None)

    def validate_priors(self, data: Data, names: Sequence[Name] | None) -> None:
        for prior in self.list_priors():
            with locate_errors("prior"):
                build_problem(data, prior, names=names)


def document_options[F: Callable[..., Any]](config_class: type[MethodConfig]) -> Callable[[F], F]:
    """Show the fields of `config_class` in the signature and docstring of a public function.

    They replace `**options` in the signature and the line `{options}` in the docstring.
    """

    def decorate_function(function: F) -> F:
        signature, fields = inspect.signature(function), config_class.model_fields
        parameters = {k: v for k, v in signature.parameters.items() if v.kind != v.VAR_KEYWORD}
        for key, field in fields.items():
            default = None if field.default_factory else field.default
            keyword = inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=default)
            parameters.setdefault(key, keyword)
        descriptions = {key: fields[key].description or "" for key in parameters if key in fields}
        descriptions["threads"] = "By default, every core. It does not change the result."
        text = "\n".join(
            f"{key}\n{fill(description, 96, initial_indent='    ', subsequent_indent='    ')}"
            for key, description in descriptions.items()
        )
        function.__doc__ = (function.__doc__ or "").replace("{options}", text)
        vars(function)["__signature__"] = signature.replace(parameters=list(parameters.values()))
        return function

    return decorate_function
