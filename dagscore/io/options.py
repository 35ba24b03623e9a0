"""The options of `read`, from which the YAML `data:` block and the command's flags are built."""

from collections.abc import Iterable
from numbers import Number
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, StrictBool, field_validator, model_validator

from dagscore.config import Config

MAX_LAG = 100
_CHARACTER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def _to_label(value: Any) -> Any:
    return str(value) if isinstance(value, Number) else value


def _to_design_column(value: Any) -> Any:
    if value is True:
        raise ValueError("expected a column's name, or false to turn detection off; got true.")
    return value if value is False else _to_label(value)


def _to_tuple(value: Any) -> Any:
    if value is None:
        return ()
    if isinstance(value, str | Number):
        return (value,)
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, dict) else value


type Label = Annotated[str, BeforeValidator(_to_label)]
type Labels = Annotated[tuple[Label, ...], BeforeValidator(_to_tuple)]
"""Names, matched as text. A single name need not be in a list."""
type DesignColumn = Annotated[str | Literal[False] | None, BeforeValidator(_to_design_column)]
"""A column's name; None to detect one, and False for none."""
type TypeName = Literal["continuous", "binary", "ordinal", "nominal"]


class ReadOptions(Config):
    """Column selection, transforms, and options that disambiguate a file."""

    columns: Labels = ()
    """The variables. By default, every column that is not free text, a date or an id."""
    exclude: Labels = ()
    """Columns to exclude."""
    types: dict[Label, TypeName | Annotated[tuple[Label, ...], Field(min_length=2)]] = Field(
        default_factory=dict
    )
    """The type of a column: continuous, binary, ordinal, nominal, or its levels in order."""
    weights: Label | None = None
    """The column of frequency weights: the number of observations that each row stands for."""
    group: DesignColumn = None
    """The column of each row's site, subject or other group; false to take rows as ungrouped."""
    time: DesignColumn = None
    """The column of each row's date or time step; false to ignore the order of the rows."""
    max_lag: int | None = Field(default=None, ge=1, le=MAX_LAG)
    """The number of time steps over which effects may act. By default, the data choose it."""
    log: StrictBool | Labels = False
    """Columns to replace by their natural logarithms; true for all but the exogenous."""
    rank_normal: StrictBool | Labels = False
    """Columns to replace by the normal scores of their ranks; true for all but the exogenous."""
    exogenous: Labels = ()
    """Covariates that no variable may cause. Two-level text, such as sex, is coded 0 and 1."""
    interventions: Label | None = None
    """The column that names the variables set in each row, or whose values `targets` explains."""
    targets: dict[Label, Labels] = Field(default_factory=dict)
    """The variables set under each value of the `interventions` column. Other values set none."""
    n: int | None = Field(default=None, ge=2)
    """The sample size behind a correlation or covariance table. Give it only for such a table."""
    diagonal: Literal["variances", "reliabilities"] | None = None
    """What the diagonal of such a table holds, where it is not 1: variances or reliabilities."""
    missing: Labels = ()
    """Additional missing-value markers, such as -99."""
    separator: str | None = Field(default=None, pattern=r'^[^"\r\n]$')
    """The delimiter: one character, "tab", or "space" for any run of whitespace."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    thousands: Literal[",", ".", " ", "'"] | None = None
    """The thousands separator."""
    header: StrictBool | None = None
    """Whether the first row of the table holds names. Without one, columns are V1, V2 and so on."""
    skip: int | None = Field(default=None, ge=0, le=100_000)
    """The number of lines above the table, such as a title's."""
    names: Labels = ()
    """Names for all the file's columns, where it has no header or to replace the header's."""
    encoding: str | None = None
    """The text encoding, where it is not UTF-8, UTF-16 or Windows-1252."""
    sheet: Label | None = None
    """The name of the workbook's sheet, where several hold data."""
    hidden: Literal["include", "exclude"] | None = None
    """Whether to include or exclude a sheet's hidden or filtered rows and hidden columns."""

    @field_validator("separator", "thousands", mode="before")
    @classmethod
    def _resolve_character_name(cls, value: Any) -> Any:
        return _CHARACTER_NAMES.get(value, value) if isinstance(value, str) else value

    @field_validator("types", mode="before")
    @classmethod
    def _check_types(cls, value: Any) -> Any:
        type_names = get_args(TypeName.__value__)
        for name, entry in value.items() if isinstance(value, dict) else ():
            if isinstance(entry, str) and entry not in type_names:
                raise ValueError(
                    f"the type of {str(name)!r} must be {', '.join(type_names)} or a list of "
                    f"levels; got {entry!r}."
                )
            if isinstance(entry, list | tuple) and len(set(map(str, entry))) < len(entry):
                raise ValueError(f"the levels of {str(name)!r} must be distinct; got {entry!r}.")
        return value

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, value: str | None) -> str | None:
        try:
            "a".encode(value or "utf-8")
        except LookupError:
            raise ValueError(f"there is no encoding {value!r}; an example is 'cp1251'.") from None
        return value

    @model_validator(mode="after")
    def _check_conflicts(self) -> Self:
        if self.targets and self.interventions is None:
            raise ValueError("`targets` needs `interventions`, the column that holds its keys.")
        if self.decimal and self.decimal == self.thousands:
            raise ValueError("`decimal` and `thousands` must differ.")
        for name in sorted({*self.columns, *self.exogenous} & {*self.exclude}):
            raise ValueError(f"{name!r} is in `exclude` and also in `columns` or `exogenous`.")
        if self.weights in (*self.columns, *self.exogenous, *self.types, self.interventions or ""):
            raise ValueError(f"{self.weights!r} is the `weights` column, so it has no other use.")
        used = [*self.exogenous, *self.types, self.weights]
        for key, column in (("group", self.group), ("time", self.time)):
            if column and (column in used or self.group == self.time):
                raise ValueError(f"{column!r} is the `{key}` column, so it has no other use.")
        if self.max_lag and self.time is False:
            raise ValueError(f"`max_lag` is {self.max_lag}, but `time` is false. Omit one of them.")
        if (self.time or self.max_lag) and (self.weights or self.interventions):
            raise ValueError(
                "`time` and `max_lag` take neither `weights` nor `interventions`. Pass time=False "
                "to ignore the order of the rows."
            )
        if self.n and (self.group or self.time or self.max_lag):
            raise ValueError(
                "`group`, `time` and `max_lag` need rows, and `n` is for a table of correlations "
                "or covariances."
            )
        if self.n and (self.types or self.weights):
            raise ValueError(
                "`types` and `weights` need rows, and `n` is for a table of correlations or "
                "covariances."
            )
        if self.n and (self.log or self.rank_normal or self.interventions):
            raise ValueError(
                "`log`, `rank_normal` and `interventions` need rows, and `n` is for a table of "
                "correlations or covariances."
            )
        return self
