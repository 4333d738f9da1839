"""A model's inputs, and the standardised terms that they become."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from ..core.arrays import Array, BoolArray, FloatArray, IntArray
from ..core.cells import is_missing, parse_number
from ..core.errors import InputError, format_list, format_suggestion
from ..core.schema import Schema
from ..features.catalogue import parse_column
from .rank_scale import RankScale

UNKNOWN = "unknown"


class ValidRange(Schema):
    """The stated range of a typed signature's numeric input.

    A value outside `low` to `high` gets a warning, and one outside `minimum` to `maximum` no score.
    """

    low: float
    high: float
    minimum: float
    maximum: float


class Input(Schema):
    """One input of a model: a number, or one of `levels`.

    Attributes:
        name: The column name.
        clinical: False for a radiomic feature.
        unit: The unit that is shown to the user.
        levels: The categories, or None for a number.
        optional: Whether some training patients lacked the value.
        harmonises: Whether the levels are the centres whose effects the model removes.
        from_network: Whether it is the score of the model's image network.
        label: The text that a form shows in place of `name`, if any.
        aliases: The level that each alternative spelling stands for, such as `t4` for `t4a`.
        valid_range: The stated range, where the model has no training range.
        may_be_omitted: Whether a case or table that lacks it is scored as if it were empty.
    """

    name: str
    clinical: bool = False
    unit: str = ""
    levels: list[str] | None = None
    optional: bool = False
    harmonises: bool = False
    from_network: bool = False
    label: str = ""
    aliases: dict[str, str] = {}
    valid_range: ValidRange | None = None
    may_be_omitted: bool = False

    @model_validator(mode="after")
    def _check_aliases(self) -> Self:
        for alias, level in self.aliases.items():
            if level not in (self.levels or ()) or alias in (self.levels or ()):
                raise ValueError(
                    f"the alias '{alias}' of {self.name} must stand for a level, and not be one"
                )
        return self

    @classmethod
    def from_declaration(cls, name: str, unit: str, levels: Iterable[str] | None) -> "Input":
        """Create an input that a user declares in a signature or a network description."""
        level_names = [normalise_level(level) for level in levels or ()]
        if len(set(level_names)) < len(level_names):
            raise InputError(f"The levels of {name} repeat; list each once.")
        return cls(
            name=name, clinical=not parse_column(name), unit=unit, levels=level_names or None
        )

    def is_omitted(self, value: float) -> bool:
        """Return whether the input `may_be_omitted`, and the parsed `value` is NaN or `UNKNOWN`."""
        return self.may_be_omitted and (
            self.levels[int(value)] == UNKNOWN if self.levels else bool(np.isnan(value))
        )

    def parse_value(self, text: str) -> float:
        """Parse `text` as a number (NaN if missing), or as the index of a level.

        Raises:
            InputError: `text` is not a number, or not a known level.
        """
        if self.levels is None:
            value = parse_number(text)
            if value is None:
                raise InputError(
                    f"{self.name} is '{text}', which is not a number; write it as 61.5."
                )
            return value
        # A stored level can be a text, such as "[not available]", that is normalised to unknown.
        level = " ".join(text.casefold().split())
        if level not in self.levels:
            level = normalise_level(text)
        level = self.aliases.get(level, level)
        if level not in self.levels and self.harmonises:
            raise InputError(
                f"The model is harmonised for the {self.name} {format_list(self.levels)}, and not for "
                f"'{text}'; add a new one from 20 of its patients, with add-centre."
            )
        if level not in self.levels and not text.strip():
            raise InputError(
                f"The model does not know {self.name} as a missing value, so it gives no score; "
                f"enter one of {format_list(self.levels)}."
            )
        if level not in self.levels:
            raise InputError(
                f"The model does not know {self.name} '{text}'; {format_suggestion(text, self.levels)}"
            )
        return self.levels.index(level)


def normalise_level(text: str) -> str:
    """Return the stored spelling of a category: lower case, a canonical number, or `UNKNOWN`."""
    if is_missing(text):
        return UNKNOWN
    value = parse_number(text)
    return " ".join(text.casefold().split()) if value is None or text == "-" else f"{value:.15g}"


@dataclass(frozen=True, eq=False)
class Dataset:
    """Input values: `raw` has a row for each patient and a column for each of `inputs`."""

    inputs: list[Input]
    raw: FloatArray

    def select_columns(self, names: Collection[str]) -> "Dataset":
        """Return the inputs that are in `names`, in their present order."""
        indices = [
            index for index, model_input in enumerate(self.inputs) if model_input.name in names
        ]
        return Dataset([self.inputs[index] for index in indices], self.raw[:, indices])

    def __getitem__(self, rows: IntArray) -> "Dataset":
        return Dataset(self.inputs, self.raw[rows])

    def get_column_indices(self, names: Iterable[str]) -> list[int]:
        """Return the column index of each of `names`."""
        index_by_name = {model_input.name: index for index, model_input in enumerate(self.inputs)}
        return [index_by_name[name] for name in names]

    def get_level_names(self, column: int) -> Array:
        """Return each patient's level of the categorical input with the index `column`."""
        return np.take(self.inputs[column].levels or [], self.raw[:, column].astype(int))

    def concat_columns(self, other: "Dataset") -> "Dataset":
        """Append the inputs of `other`, which has the same rows, that this dataset lacks."""
        present_names = {model_input.name for model_input in self.inputs}
        added = other.select_columns(
            {model_input.name for model_input in other.inputs} - present_names
        )
        return Dataset([*self.inputs, *added.inputs], np.column_stack([self.raw, added.raw]))


class Transform(Schema):
    """(x + `offset`) / `divisor`, log-transformed if `log`, and then raised to `power`."""

    offset: float = 0
    divisor: float = Field(1, gt=0)
    log: bool = False
    power: float = 1

    def __call__(self, values: FloatArray) -> FloatArray:
        """Transform `values`. The result is not finite for a value outside the domain."""
        with np.errstate(all="ignore"):
            values = (values + self.offset) / self.divisor
            return np.asarray((np.log(values) if self.log else values) ** self.power)

    def format_expression(self, name: str) -> str:
        """Write the transform of the input `name`, such as `(diameter / 10)^-0.5`."""
        if self.offset:
            name = f"({name} {'+' if self.offset > 0 else '-'} {abs(self.offset):g})"
        if self.divisor != 1:
            name = f"({name} / {self.divisor:g})"
        if self.log:
            name = f"log{name}" if name.startswith("(") else f"log({name})"
        return name if self.power == 1 else f"{name}^{self.power:g}"


class TermCondition(Schema):
    """A level of a categorical input, to whose patients a term is restricted."""

    input: str
    level: str


class Term(Schema):
    """(x - centre) / scale, where x is 1 or 0 for a `level`, or else the input itself.

    A missing number is first replaced by `fill`. It is then clipped to the training range from
    `low` to `high` if `clamp`, and log-transformed if `log`. A typed signature has no training
    range, and may have a `transform` in place of `log`. `submodel` names the nested signature that
    the term belongs to. With `ranks`, a number is replaced by its normal score in training.
    The term is 0 for a patient who does not meet its `condition`.
    """

    input: str
    level: str | None = None
    fill: float = 0
    low: float | None = None
    high: float | None = None
    clamp: bool = True
    log: bool = False
    centre: float
    scale: float = Field(gt=0)
    transform: Transform | None = None
    submodel: str = ""
    ranks: RankScale | None = None
    condition: TermCondition | None = None

    @property
    def name(self) -> str:
        name = self.transform.format_expression(self.input) if self.transform else self.input
        name = name if self.level is None else f"{name}={self.level}"
        if condition := self.condition:
            name += f" if {condition.input}={condition.level}"
        return f"{name} in {self.submodel}" if self.submodel else name


@dataclass(frozen=True, eq=False)
class TermEncoder:
    """The fields of a list of terms as arrays, to transform input matrices into term matrices.

    An input matrix has a column for each input, in the form that `Input.parse_value` returns.
    """

    columns: FloatArray
    levels: FloatArray
    fill: FloatArray
    low: FloatArray
    high: FloatArray
    clamp: FloatArray
    log: FloatArray
    centre: FloatArray
    scale: FloatArray
    transforms: dict[int, Transform] = field(default_factory=dict, kw_only=True)
    # The quantiles and the normal scores of each `RankScale` as two rows, by term index.
    rank_knots: dict[int, FloatArray] = field(default_factory=dict, kw_only=True)
    # The input index and the level index of each `TermCondition`, by term index.
    conditions: dict[int, tuple[int, int]] = field(default_factory=dict, kw_only=True)

    @classmethod
    def from_terms(cls, inputs: Sequence[Input], terms: Sequence[Term]) -> "TermEncoder":
        """Create the encoder of `terms`, for matrices whose columns are `inputs`."""
        index_by_name = {model_input.name: index for index, model_input in enumerate(inputs)}
        rows = [
            (
                index_by_name[term.input],
                np.nan
                if term.level is None
                else (inputs[index_by_name[term.input]].levels or []).index(term.level),
                term.fill,
                -np.inf if term.low is None else term.low,
                np.inf if term.high is None else term.high,
                *(term.clamp, term.log, term.centre, term.scale),
            )
            for term in terms
        ]
        transforms = {index: term.transform for index, term in enumerate(terms) if term.transform}
        rank_knots = {
            index: np.array([term.ranks.quantiles, term.ranks.normal_scores])
            for index, term in enumerate(terms)
            if term.ranks
        }
        conditions = {}
        for index, term in enumerate(terms):
            if term.condition:
                column = index_by_name[term.condition.input]
                conditions[index] = (
                    column,
                    (inputs[column].levels or []).index(term.condition.level),
                )
        parameters = np.array(rows, dtype=np.float64).reshape(-1, 9).T
        return cls(*parameters, transforms=transforms, rank_knots=rank_knots, conditions=conditions)

    def is_out_of_range(self, values: FloatArray) -> BoolArray:
        """Return which of `values`, a column for each term, are outside the training range."""
        tolerance = 1e-9 * (self.high - self.low)
        return np.isnan(self.levels) & (
            (values < self.low - tolerance) | (values > self.high + tolerance)
        )

    def __call__(self, raw: FloatArray) -> FloatArray:
        """Transform the input matrix `raw` into standardised terms."""
        values = raw[:, self.columns.astype(int)]
        values = np.where(np.isnan(self.levels), values, values == self.levels)
        values = np.where(np.isnan(values), self.fill, values)
        is_clipped = (self.clamp > 0) | ((self.log > 0) & (values <= 0))
        np.clip(values, self.low, self.high, out=values, where=is_clipped)
        np.log(values, out=values, where=self.log > 0)
        for index, knots in self.rank_knots.items():
            values[:, index] = np.interp(values[:, index], knots[0], knots[1])
        for index, transform in self.transforms.items():
            values[:, index] = transform(values[:, index])
        values = (values - self.centre) / self.scale
        for index, (column, level) in self.conditions.items():
            values[raw[:, column] != level, index] = 0
        return np.asarray(values)
