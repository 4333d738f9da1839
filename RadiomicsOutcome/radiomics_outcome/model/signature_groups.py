"""The rule-based risk groups of a typed signature, and their conversion to a predictor."""

from collections.abc import Mapping, Sequence
from itertools import pairwise, product
from math import log, prod
from typing import Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from ..core.errors import InputError, format_list, format_suggestion
from ..core.schema import Schema
from .group_rule import GROUP_NAMES
from .inputs import Input, Term, TermEncoder
from .signature_terms import InputDeclaration, parse_level
from .typed_predictors import Condition, Interval, RuleGroup, RulePredictor

# Bounds the time and memory of the check that the groups cover every patient once.
_MAX_COMBINATIONS = 100_000


class RuleInput(InputDeclaration):
    """An input of the rules. Its `levels` are a list, since they have no weights."""

    @model_validator(mode="before")
    @classmethod
    def _index_levels(cls, document: Any) -> Any:
        if not isinstance(document, dict) or "levels" not in document:
            return document
        if not isinstance(levels := document["levels"], list):
            raise ValueError("write the levels as a list, such as [negative, positive]")
        return document | {"levels": dict.fromkeys(map(parse_level, levels), 0)}


class SignatureGroup(Schema):
    """A risk group with its published `survival` (Cox) or event `probability` (logistic).

    A patient belongs to it if they meet every condition of one entry of `when`.
    """

    survival: float | None = Field(None, gt=0, lt=1)
    probability: float | None = Field(None, gt=0, lt=1)
    when: list[dict[str, Interval | list[str]]] = Field(min_length=1)

    @field_validator("when", mode="before")
    @classmethod
    def _normalise_rules(cls, rules: Any) -> Any:
        def normalise_condition(condition: Any) -> Any:
            if isinstance(condition, dict):
                return condition
            return list(map(parse_level, condition if isinstance(condition, list) else [condition]))

        return [
            {name: normalise_condition(condition) for name, condition in rule.items()}
            if isinstance(rule, dict)
            else rule
            for rule in (rules if isinstance(rules, list) else [rules])
        ]

    @model_validator(mode="after")
    def _check_group(self) -> Self:
        if (self.survival is None) == (self.probability is None):
            raise ValueError("give either survival or probability")
        if not all(self.when):
            raise ValueError("an entry of 'when' has no condition")
        return self

    @property
    def linear_risk(self) -> float:
        """The log cumulative hazard of `survival`, or the log odds of `probability`."""
        if self.survival is not None:
            return log(-log(self.survival))
        assert self.probability is not None
        return log(self.probability / (1 - self.probability))


def build_rule_predictor(
    groups: Mapping[str, SignatureGroup], inputs: Sequence[Input]
) -> tuple[list[Term], RulePredictor]:
    """Convert typed groups to terms and a predictor.

    Args:
        groups: The groups, named as in `GROUP_NAMES`. A Cox score is the log hazard ratio against the lowest.
        inputs: The inputs that the rules test.

    Raises:
        InputError: A rule names an unknown input or level, the risks do not rise with the names, or
            some combination of values is in no group or in two.
    """
    terms = [
        Term(input=source.name, level=level, centre=0, scale=1)
        for source in inputs
        for level in source.levels or (None,)
    ]
    names = GROUP_NAMES[len(groups)]
    lowest = groups[names[0]]
    origin = 0 if lowest.survival is None else lowest.linear_risk
    predictor = RulePredictor(
        groups=[
            RuleGroup(
                name=name,
                score=groups[name].linear_risk - origin,
                rules=[
                    [_build_condition(*item, inputs, terms) for item in rule.items()]
                    for rule in groups[name].when
                ],
            )
            for name in names
        ]
    )
    for lower, higher in pairwise(predictor.groups):
        if lower.score >= higher.score:
            raise InputError(
                f"The group {higher.name} has no higher risk than the group {lower.name}; check "
                "their survival or probability."
            )
    _require_partition(predictor, inputs, terms)
    return terms, predictor


def _build_condition(
    name: str, test: Interval | list[str], inputs: Sequence[Input], terms: Sequence[Term]
) -> Condition:
    levels_by_input = {source.name: source.levels for source in inputs}
    if name not in levels_by_input:
        raise InputError(
            f"A rule tests '{name}', which is not in inputs; "
            f"{format_suggestion(name, levels_by_input)}"
        )
    term_indices = [index for index, term in enumerate(terms) if term.input == name]
    if (levels := levels_by_input[name]) is None:
        if not isinstance(test, Interval) or not test.bounds:
            raise InputError(f"{name} is a number; test it with bounds such as {{at_most: 10}}.")
        return Condition(term_indices=term_indices, interval=test)
    if isinstance(test, Interval):
        raise InputError(f"{name} is categorical; test it with a level or a list of levels.")
    for level in test:
        if level not in levels:
            raise InputError(f"{name} has no level '{level}'; {format_suggestion(level, levels)}")
    return Condition(term_indices=term_indices, level_indices=list(map(levels.index, test)))


def _require_partition(
    predictor: RulePredictor, inputs: Sequence[Input], terms: Sequence[Term]
) -> None:
    """Try every combination of levels, and of numbers at, between and beyond the rules' bounds."""
    conditions = [test for group in predictor.groups for rule in group.rules for test in rule]
    candidates: list[Sequence[float]] = []
    for source in inputs:
        tests = [test for test in conditions if terms[test.term_indices[0]].input == source.name]
        if not tests:
            raise InputError(f"No rule tests the input {source.name}; remove it.")
        bounds = sorted({bound for t in tests if t.interval for bound in t.interval.bounds})
        candidates.append(
            range(len(source.levels)) if source.levels else _list_test_values(source, bounds)
        )
    if prod(map(len, candidates)) > _MAX_COMBINATIONS:
        raise InputError(
            f"The rules distinguish over {_MAX_COMBINATIONS:,} combinations of values; use fewer "
            "inputs or levels."
        )
    raw = np.array(list(product(*candidates)), dtype=float)
    encoded = TermEncoder.from_terms(inputs, terms)(raw)
    memberships = np.array([group.contains(encoded) for group in predictor.groups])
    for index in np.flatnonzero(memberships.sum(axis=0) != 1)[:1]:
        values = ", ".join(
            f"{source.name} {source.levels[int(value)] if source.levels else f'{value:g}'}"
            for source, value in zip(inputs, raw[index])
        )
        names = [g.name for g, is_in in zip(predictor.groups, memberships[:, index]) if is_in]
        raise InputError(
            f"A patient with {values} is in "
            f"{f'the groups {format_list(names)}' if names else 'no group'}; correct the rules, so "
            "that every patient is in exactly one."
        )


def _list_test_values(source: Input, bounds: Sequence[float]) -> list[float]:
    values = [bounds[0] - 1, *bounds, *((a + b) / 2 for a, b in pairwise(bounds)), bounds[-1] + 1]
    if limits := source.valid_range:
        return sorted({min(max(value, limits.minimum), limits.maximum) for value in values})
    return sorted(values)
