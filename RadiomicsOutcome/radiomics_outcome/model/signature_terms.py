"""The inputs of a typed signature, and their conversion to a model's inputs and terms."""

from dataclasses import dataclass, replace
from math import isfinite
from typing import Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from ..core.errors import InputError
from ..core.schema import Schema
from .inputs import Input, Term, Transform, ValidRange, normalise_level
from .scoring_limits import compute_scoring_limits

_TRANSFORM_KEYS = {"offset", "divisor", "log", "power"}
_TERM_KEYS = {"weight", "centre", "scale", *_TRANSFORM_KEYS}


def parse_level(level: Any) -> str:
    """Return the stored spelling of a level that was typed in YAML."""
    # YAML reads a bare yes or no as a boolean.
    if isinstance(level, bool):
        raise ValueError("put levels such as 'yes' and 'no' in quotes")
    return normalise_level(str(level))


class InputDeclaration(Schema):
    """The description of an input: a number with a `range` and `limits`, or one of `levels`."""

    label: str = ""
    unit: str = ""
    range: tuple[float, float] | None = None
    limits: tuple[float, float] | None = None
    levels: dict[str, float] = {}
    aliases: dict[str, str] = {}

    @field_validator("levels", mode="before")
    @classmethod
    def _normalise_levels(cls, levels: Any) -> Any:
        if not isinstance(levels, dict):
            return levels
        normalised = {parse_level(level): value for level, value in levels.items()}
        if len(normalised) < len(levels):
            raise ValueError("the levels repeat, apart from their case; list each once")
        return normalised

    @field_validator("aliases", mode="before")
    @classmethod
    def _normalise_aliases(cls, aliases: Any) -> Any:
        if not isinstance(aliases, dict):
            return aliases
        return {parse_level(alias): parse_level(level) for alias, level in aliases.items()}

    @model_validator(mode="after")
    def _check_declaration(self) -> Self:
        if self.levels and (self.range or self.limits or self.unit):
            raise ValueError("'levels' goes with no range, limits or unit")
        if len(self.levels) == 1:
            raise ValueError("give at least two levels")
        for alias, level in self.aliases.items():
            if level not in self.levels or alias in self.levels:
                raise ValueError(f"the alias '{alias}' must stand for a level, and not be one")
        if any(low >= high for low, high in filter(None, [self.range, self.limits])):
            raise ValueError("write range and limits as [lowest, highest]")
        if (
            self.range
            and self.limits
            and not (self.limits[0] <= self.range[0] and self.range[1] <= self.limits[1])
        ):
            raise ValueError(f"limits {list(self.limits)} must contain range {list(self.range)}")
        return self

    def build_input(self, name: str) -> Input:
        """Create the input `name`. Without `limits`, it gets those of a trained model's range."""
        source = Input.from_declaration(name, self.unit, self.levels)
        valid_range = None
        if bounds := self.range or self.limits:
            low, high = bounds
            term = Term(input=name, low=low, high=high, fill=(low + high) / 2, centre=0, scale=1)
            minimum, maximum = self.limits or compute_scoring_limits(source, term)
            valid_range = ValidRange(low=low, high=high, minimum=minimum, maximum=maximum)
        return source.model_copy(
            update={"label": self.label, "aliases": self.aliases, "valid_range": valid_range}
        )


@dataclass(frozen=True)
class WeightedTerm:
    """A term that adds `coefficient` times its value, and `constant`, to the score."""

    term: Term
    coefficient: float
    constant: float = 0


class SignatureTerm(Schema):
    """`weight` * (f(x) - `centre`) / `scale`, where f is the `Transform` of the other keys."""

    weight: float | None = None
    centre: float = 0
    scale: float = Field(1, gt=0)
    offset: float = 0
    divisor: float = Field(1, gt=0)
    log: bool = False
    power: float = 1

    def build_term(self, name: str, reference: float | None) -> WeightedTerm:
        """Create the term of the numeric input `name`, centred at its `reference` value if any."""
        assert self.weight is not None
        transform = Transform(**self.model_dump(include=_TRANSFORM_KEYS))
        centre = self.centre if reference is None else float(transform(np.array(reference)))
        if not isfinite(centre):
            raise InputError(
                f"{transform.format_expression(name)} is undefined at the reference {reference:g}; "
                "choose another reference."
            )
        is_plain = transform == Transform(log=self.log)
        term = Term(
            input=name,
            centre=centre,
            scale=self.scale,
            log=self.log and is_plain,
            transform=None if is_plain else transform,
        )
        return WeightedTerm(term, self.weight, self.weight * (centre - self.centre) / self.scale)


class SignatureWeight(InputDeclaration, SignatureTerm):
    """An input and its weights: one term, several `terms`, or a number for each of `levels`.

    That number is the level's weight or, if there is a `weight`, its code. Contributions are
    relative to the value `reference`, which does not change the score.
    """

    terms: list[SignatureTerm] = []
    reference: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_weight(cls, document: Any) -> Any:
        return document if isinstance(document, dict) else {"weight": document}

    @model_validator(mode="after")
    def _check_weight_or_levels(self) -> Self:
        keys = self.model_fields_set
        if self.levels:
            if extra_keys := keys & {"terms", "reference", *_TRANSFORM_KEYS}:
                raise ValueError(f"'levels' does not go with '{min(extra_keys)}'")
            if self.weight is None and keys & _TERM_KEYS:
                raise ValueError("give a weight, since centre and scale make the levels codes")
        elif self.terms and keys & _TERM_KEYS:
            raise ValueError(f"move '{min(keys & _TERM_KEYS)}' into an entry of 'terms'")
        elif any(term.weight is None for term in self.terms or [self]):
            raise ValueError("give a weight, or the weights of at least two levels")
        return self

    def build_terms(self, name: str) -> list[WeightedTerm]:
        """Create the terms of the input `name`, each with a distinct name."""
        if self.levels:
            weight = 1 if self.weight is None else self.weight
            return [
                WeightedTerm(
                    Term(input=name, level=level, centre=0, scale=1),
                    weight * (code - self.centre) / self.scale,
                )
                for level, code in self.levels.items()
            ]
        terms = [entry.build_term(name, self.reference) for entry in self.terms or [self]]
        if len(terms) > 1:
            # A plain logarithm has the name of the input itself.
            update = {"log": False, "transform": Transform(log=True)}
            terms = [
                replace(t, term=t.term.model_copy(update=update)) if t.term.log else t
                for t in terms
            ]
        if len({weighted.term.name for weighted in terms}) < len(terms):
            raise InputError(f"Two terms of {name} have the same transform; merge them.")
        return terms
