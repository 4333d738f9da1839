"""Conversion of a published model, typed into a YAML file, to a `Model`."""

from collections.abc import Mapping
from itertools import pairwise
from math import fsum
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from .. import __version__
from ..core.errors import InputError
from ..core.schema import Schema
from ..features.catalogue import parse_column
from ..features.protocol import Protocol
from ..imaging.regions import RegionKind
from ..metrics.time_units import TimeUnit
from .case_scoring import require_same_features
from .group_rule import GROUP_NAMES
from .inputs import Input, Term
from .model import BaselineSurvival, Model, ModelCard
from .predictors import LinearPredictor
from .recipe import Recipe
from .signature_groups import RuleInput, SignatureGroup, build_rule_predictor
from .signature_terms import SignatureWeight
from .typed_predictors import NestedPredictor, NestedProbability

_FORMULA_KEYS = {"weights", "nested_models", "intercept", "cut_off", "baseline_survival"}
_RULE_KEYS = {"inputs", "horizon"}


class Signature(Schema):
    """A formula (`weights`), or rule-based risk groups (`inputs` and `groups`).

    Attributes:
        nested_models: The weight of each nested signature's probability, by its name or path.
        baseline_survival: The event-free probability at score 0, by time.
        horizon: The time of the `survival` of each of `groups`.
    """

    learner: Literal["cox", "logistic"]
    weights: dict[str, SignatureWeight] = {}
    nested_models: dict[str, float] = {}
    intercept: float | None = None
    cut_off: float | None = None
    baseline_survival: dict[float, float] = {}
    inputs: dict[str, RuleInput] = {}
    groups: dict[str, SignatureGroup] = {}
    horizon: float | None = Field(None, gt=0)
    time_unit: TimeUnit | None = None
    protocol: str | dict[str, Any] | list[str] | None = None
    drawn_as: RegionKind = "contour"
    card: ModelCard = ModelCard()

    @model_validator(mode="after")
    def _check_formula(self) -> Self:
        if self.groups:
            return self
        if not (self.weights or self.nested_models):
            raise ValueError("give the weights of at least one input, or groups")
        if extra_keys := self.model_fields_set & _RULE_KEYS:
            raise ValueError(f"'{min(extra_keys)}' goes with groups, and not with weights")
        if self.learner == "logistic" and (self.intercept is None or self.baseline_survival):
            raise ValueError("a logistic signature has an intercept, and no baseline_survival")
        if self.baseline_survival and not self.time_unit:
            raise ValueError("baseline_survival needs a time_unit")
        probabilities = [probability for _, probability in sorted(self.baseline_survival.items())]
        is_valid_curve = probabilities == sorted(probabilities, reverse=True) and all(
            0 < value <= 1 for value in probabilities
        )
        if not is_valid_curve or min(self.baseline_survival, default=1) <= 0:
            raise ValueError("baseline_survival must fall from 1 towards 0, at times above 0")
        return self

    @model_validator(mode="after")
    def _check_groups(self) -> Self:
        if not self.groups:
            return self
        if extra_keys := self.model_fields_set & _FORMULA_KEYS:
            raise ValueError(f"'{min(extra_keys)}' does not go with groups")
        if set(self.groups) not in map(set, GROUP_NAMES.values()):
            choices = "; or ".join(", ".join(names) for names in GROUP_NAMES.values())
            raise ValueError(f"name the groups {choices}")
        is_survival = self.learner == "cox"
        if any((group.survival is not None) != is_survival for group in self.groups.values()):
            key = "survival" if is_survival else "probability"
            raise ValueError(f"each group of a {self.learner} signature has a {key}")
        if any(bool(value) != is_survival for value in (self.horizon, self.time_unit)):
            raise ValueError("groups have a horizon and a time_unit for cox, and none for logistic")
        return self

    def to_model(
        self, name: str, protocol: Protocol | None, nested: Mapping[str, Model] | None = None
    ) -> Model:
        """Build the model.

        Args:
            name: The model's name.
            protocol: The parsed `protocol`, if the inputs include features.
            nested: The loaded model for each key of `nested_models`.

        Raises:
            InputError: The rules are invalid, or a nested model conflicts with this signature.
        """
        nested = nested or {}
        declarations = self.inputs or self.weights
        inputs = [entry.build_input(input_name) for input_name, entry in declarations.items()]
        columns = filter(None, map(parse_column, declarations))
        region_kinds: dict[str, list[str]] = {c.region or "GTVp": [self.drawn_as] for c in columns}
        for model in nested.values():
            inputs = _merge_inputs(model, inputs)
            if any(region_kinds.get(r, kinds) != kinds for r, kinds in model.region_kinds.items()):
                raise InputError(f"drawn_as differs from that of {model.name}; make them equal.")
            region_kinds |= model.region_kinds
            if protocol and model.protocol:
                require_same_features(model, protocol)
            protocol = protocol or model.protocol
        return Model(
            name=name,
            written_by=f"radiomics-outcome {__version__}",
            card=self.card,
            recipe=Recipe(name="typed signature", learner=self.learner),
            origin="typed",
            protocol=protocol,
            region_kinds=region_kinds,
            inputs=inputs,
            **(self._build_rule_fields(inputs) if self.groups else self._build_formula(nested)),
        )

    def _build_rule_fields(self, inputs: list[Input]) -> dict[str, Any]:
        """Cut-offs midway between the groups' scores give each patient their rule's group."""
        terms, predictor = build_rule_predictor(self.groups, inputs)
        survival = self.groups[predictor.groups[0].name].survival
        baseline = {self.horizon: survival} if self.horizon and survival else {}
        cut_offs = [(a.score + b.score) / 2 for a, b in pairwise(predictor.groups)]
        return {
            "terms": terms,
            "predictor": predictor,
            "survival": self._build_baseline(baseline),
            "cut_off": cut_offs[-1],
            "lower_cut_offs": cut_offs[:-1],
        }

    def _build_formula(self, nested: Mapping[str, Model]) -> dict[str, Any]:
        weighted = [t for name, entry in self.weights.items() for t in entry.build_terms(name)]
        intercept = fsum([self.intercept or 0, *(entry.constant for entry in weighted)])
        terms = [entry.term for entry in weighted]
        coefficients = {entry.term.name: entry.coefficient for entry in weighted}
        predictor: LinearPredictor | NestedPredictor
        if nested:
            terms, predictor = self._nest_models(nested, terms, coefficients, intercept)
        else:
            predictor = LinearPredictor(coefficients=coefficients, intercept=intercept, penalty=0)
        return {
            "terms": terms,
            "predictor": predictor,
            "survival": self._build_baseline(self.baseline_survival),
            "cut_off": self.cut_off,
        }

    def _nest_models(
        self,
        nested: Mapping[str, Model],
        outer_terms: list[Term],
        coefficients: Mapping[str, float],
        intercept: float,
    ) -> tuple[list[Term], NestedPredictor]:
        terms = outer_terms + [
            term.model_copy(update={"submodel": key})
            for key, model in nested.items()
            for term in model.terms
        ]
        probabilities = []
        for key, model in nested.items():
            assert model.linear_predictor
            nested_coefficients = np.zeros(len(terms))
            nested_coefficients[[term.submodel == key for term in terms]] = model.coefficients
            probabilities.append(
                NestedProbability(
                    name=model.name,
                    weight=self.nested_models[key],
                    coefficients=nested_coefficients.tolist(),
                    intercept=model.linear_predictor.intercept,
                )
            )
        return terms, NestedPredictor(
            coefficients=[0 if term.submodel else coefficients[term.name] for term in terms],
            intercept=intercept,
            nested=probabilities,
        )

    def _build_baseline(self, survival: Mapping[float, float]) -> BaselineSurvival | None:
        if not (self.time_unit and (times := sorted(survival))):
            return None
        hazard = -np.log([survival[time] for time in times])
        return BaselineSurvival(
            time_unit=self.time_unit, times=times, cumulative_hazard=list(hazard), horizons=times
        )


def _merge_inputs(model: Model, inputs: list[Input]) -> list[Input]:
    """Return the inputs of the nested `model`, followed by the rest of `inputs`."""
    if model.origin != "typed" or model.recipe.is_survival or not model.linear_predictor:
        raise InputError(
            f"{model.name} cannot be nested; name a typed logistic signature that has only weights."
        )
    merged = {source.name: source for source in model.inputs}
    for source in inputs:
        existing = merged.setdefault(source.name, source)
        has_same_levels = set(source.levels or ()) == set(existing.levels or ())
        if (
            not has_same_levels
            or source.unit not in ("", existing.unit)
            or source.valid_range not in (None, existing.valid_range)
        ):
            raise InputError(
                f"{source.name} has other levels, another unit or another range in {model.name}; "
                "make them equal, or rename it."
            )
    return list(merged.values())
