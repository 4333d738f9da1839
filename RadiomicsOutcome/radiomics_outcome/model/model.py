"""The stored model: all the data that scoring a new patient needs."""

from collections.abc import Sequence
from functools import cached_property
from math import isclose
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, field_validator, model_validator

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.schema import Schema
from ..features.catalogue import FeatureColumn, parse_column
from ..features.protocol import Protocol
from ..metrics.outcome import OutcomeColumns
from ..metrics.survival_curves import evaluate_hazard
from ..metrics.time_units import TimeUnit
from .calibration import Recalibration, ScoreTransform
from .cohort_summary import CohortSummary
from .group_rule import GROUP_NAMES
from .harmonisation import Harmonisation
from .inputs import Dataset, Input, Term, TermEncoder
from .intervals import IntervalModel
from .predictors import (
    GraphPredictor,
    ImageNetwork,
    LinearPredictor,
    MeanPredictor,
    compute_probability,
    pool_log_odds,
)
from .recipe import Recipe
from .scoring_limits import compute_scoring_limits
from .typed_predictors import NestedPredictor, RulePredictor
from .validation import Validation

FORMAT_VERSION = 3
# Keeps a training patient whose score equals the cut-off in one group despite rounding errors.
_CUT_OFF_TOLERANCE = 1e-12
# A user's classifier is often exported in float32, whose last digits depend on the CPU.
_PROBABILITY_TOLERANCE = 1e-5
NETWORK = "network"
GROUPS = GROUP_NAMES[2]


class ModelCard(Schema):
    """The description of a model that its author supplies.

    Lists of models are grouped by `site`, such as `lung`, and `question`, such as `overall survival`.
    `performance` holds results that no stored `Validation` has, such as a paper's.
    """

    title: str = ""
    site: str = ""
    question: str = ""
    summary: str = ""
    population: str = ""
    event: str = ""
    time_origin: str = ""
    data: str = ""
    licence: str = ""
    performance: list[str] = []
    limits: list[str] = []
    simulated: bool = False


class BaselineSurvival(Schema):
    """The cumulative hazard at score 0. `times` ends where too few patients remain at risk."""

    time_unit: TimeUnit
    times: list[float] = Field(min_length=1)
    cumulative_hazard: list[float]
    horizons: list[float]

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        if len(self.times) != len(self.cumulative_hazard):
            raise ValueError("times and cumulative_hazard differ in length")
        if max(self.horizons, default=0) > self.times[-1]:
            raise ValueError("a horizon lies past the follow-up")
        return self

    def predict_survival(self, score: float, times: list[float]) -> FloatArray:
        """Return the event-free probability at each of `times` for the log hazard ratio `score`."""
        hazard = evaluate_hazard(self.times, self.cumulative_hazard, times)
        return np.asarray(np.exp(-hazard * np.exp(min(score, 700))))


class PredictionHorizon(Schema):
    """The time by which a binary model predicts the event."""

    time: float = Field(gt=0)
    time_unit: TimeUnit


class WorkedExample(Schema):
    """Synthetic inputs, in the form of `Input.parse_value`, and the score that they must give."""

    inputs: list[float]
    score: float


class Model(Schema):
    """A risk model. Its score is a log hazard ratio (Cox) or else log odds; higher is worse.

    Attributes:
        origin: Only a `trained` model is sure to have percentiles, a validation and an example.
        optional_regions: Regions that some training patients did not have.
        one_slice_regions: Regions, such as `PET.GTVn`, that often lay on one slice in training.
        members: The models of an ensemble, whose scores are its `inputs`.
        settings: The estimator's hyperparameters, as tuned.
        compared: Clinical inputs that were used only in baseline models.
        clinical_rival: The baseline model of the clinical inputs alone, from the same patients.
        combined_baseline: The same with the tumour's volume added.
        deadline: The prediction horizon of a binary model that was trained on survival times.
        intervals: Gives the probabilities their confidence intervals, where those are valid.
        cut_off: A score above it is in the high-risk group.
        lower_cut_offs: The cut-offs below `cut_off`, for three or four risk groups.
        percentiles: The 0th to 100th percentiles of the training scores; out-of-bag for a forest.
        refitted_percentiles: Those of the final model's in-sample scores, where they differ.
        training_cohort: The aggregate characteristics of the training patients.
        fingerprints: Checksums that recognise the training patients.
    """

    format_version: int = FORMAT_VERSION
    name: str
    written_by: str
    card: ModelCard
    recipe: Recipe
    origin: Literal["trained", "typed", "wrapped", "averaged"] = "trained"
    outcome: OutcomeColumns | None = None
    protocol: Protocol | None
    region_kinds: dict[str, list[str]]
    optional_regions: list[str] = []
    one_slice_regions: list[str] = []
    inputs: list[Input] = Field(min_length=1)
    harmonisation: Harmonisation | None = None
    terms: list[Term] = Field(min_length=1)
    predictor: (
        LinearPredictor | GraphPredictor | MeanPredictor | NestedPredictor | RulePredictor
    ) = Field(discriminator="kind")
    network: ImageNetwork | None = None
    members: list["Model"] = []
    settings: dict[str, int | float | str] = {}
    compared: list[Input] = []
    clinical_rival: "Model | None" = None
    combined_baseline: "Model | None" = None
    survival: BaselineSurvival | None
    deadline: PredictionHorizon | None = None
    competing: bool = False
    intervals: IntervalModel | None = None
    recalibration: Recalibration | None = None
    score_transform: ScoreTransform | None = None
    cut_off: float | None
    lower_cut_offs: list[float] = Field([], max_length=2)
    percentiles: list[float] | None = Field(None, min_length=101, max_length=101)
    refitted_percentiles: list[float] | None = Field(None, min_length=101, max_length=101)
    training_cohort: CohortSummary | None = None
    fingerprints: list[int] = []
    validations: list[Validation] = []
    example: WorkedExample | None = None

    @field_validator("validations")
    @classmethod
    def _mark_unchecked_overlap(
        cls, validations: list[Validation], info: ValidationInfo
    ) -> list[Validation]:
        """Set `overlap_checked` in files of formats 1 and 2, which do not store it."""
        if _has_fingerprints(info.data.get("fingerprints", []), info.data.get("members", [])):
            return validations
        return [v.model_copy(update={"overlap_checked": not v.external}) for v in validations]

    @model_validator(mode="after")
    def _check_fields_match(self) -> Self:
        levels: dict[str, list[Any]] = {
            model_input.name: list(model_input.levels or (None,)) for model_input in self.inputs
        }
        if any(term.level not in levels.get(term.input, ()) for term in self.terms):
            raise ValueError("a term refers to an input or a level that is not there")
        for term in self.terms:
            if term.low is None or term.high is None:
                if self.is_trained and not self.network:
                    raise ValueError("a term has no range")
            elif term.low > term.high or (term.log and term.low <= 0):
                raise ValueError("a term has an impossible range")
        if self.linear_predictor and self.linear_predictor.coefficients.keys() != {
            term.name for term in self.terms
        }:
            raise ValueError("the coefficients do not match the terms")
        if isinstance(self.predictor, NestedPredictor | RulePredictor) and (
            not self.predictor.accepts_term_count(len(self.terms))
        ):
            raise ValueError("the predictor does not match the terms")
        if (harmonisation := self.harmonisation) and (
            levels.get(harmonisation.input) != list(harmonisation.centres)
            or any(levels.get(name) != [None] for name in harmonisation.references)
        ):
            raise ValueError("the harmonisation does not match the inputs")
        has_training_results = (
            self.percentiles and self.validations and self.example and self.cut_off is not None
        )
        if self.is_trained and not (
            has_training_results and bool(self.survival) == self.recipe.is_survival
        ):
            raise ValueError("a part of the trained model is missing")
        network_inputs = [
            model_input.name for model_input in self.inputs if model_input.from_network
        ]
        if network_inputs != ([NETWORK] if self.network else []):
            raise ValueError("the network does not match the inputs")
        averaged_names = (
            [model_input.name for model_input in self.inputs]
            if isinstance(self.predictor, MeanPredictor)
            else []
        )
        if averaged_names != [member.name for member in self.members]:
            raise ValueError("the members do not match the inputs")
        if self.cut_offs != sorted(self.cut_offs) or (self.lower_cut_offs and not self.cut_offs):
            raise ValueError("lower_cut_offs must rise towards cut_off")
        if self.example and len(self.example.inputs) != len(self.inputs):
            raise ValueError("the example does not match the inputs")
        if self.intervals and (
            len(self.intervals.coefficients) != len(self.terms)
            or len(self.intervals.references) != len(self.horizons)
        ):
            raise ValueError("the intervals do not match the terms and the horizons")
        return self

    @property
    def title(self) -> str:
        """The name that is shown to users, marked if the training data was simulated."""
        title = self.card.title or self.name
        if self.card.simulated and "simulated" not in title.lower():
            return f"{title} (simulated)"
        return title

    @property
    def is_trained(self) -> bool:
        return self.origin == "trained"

    @property
    def cut_offs(self) -> list[float]:
        """The scores between the risk groups, in increasing order."""
        return [] if self.cut_off is None else [*self.lower_cut_offs, self.cut_off]

    @property
    def group_names(self) -> tuple[str, ...]:
        """The risk groups in order of rising risk; empty if the model has no cut-off."""
        return GROUP_NAMES.get(len(self.cut_offs) + 1, ())

    @property
    def can_check_overlap(self) -> bool:
        """Whether it, or each of its members, can recognise its training patients."""
        return _has_fingerprints(self.fingerprints, self.members)

    @property
    def is_constant(self) -> bool:
        """Whether all training patients had the same score."""
        return self.percentiles is not None and self.percentiles[-1] - self.percentiles[0] < 1e-4

    @cached_property
    def entered_inputs(self) -> list[Input]:
        """The inputs whose values a user must enter."""
        if self.members:
            inputs = [source for member in self.members for source in member.entered_inputs]
            return list({source.name: source for source in inputs}.values())
        return [
            source
            for source in self.inputs
            if not (source.from_network or source.name in self.features)
        ]

    @property
    def network_models(self) -> list["Model"]:
        """This model and its members, as far as they hold an image network."""
        models = [self] if self.network else []
        return models + [model for member in self.members for model in member.network_models]

    @property
    def explainable_model(self) -> "Model | None":
        """The first of `network_models` that was trained here, and so has attention maps."""
        return next((model for model in self.network_models if model.recipe.crop), None)

    @property
    def linear_predictor(self) -> LinearPredictor | None:
        return self.predictor if isinstance(self.predictor, LinearPredictor) else None

    @property
    def rule_predictor(self) -> RulePredictor | None:
        return self.predictor if isinstance(self.predictor, RulePredictor) else None

    @cached_property
    def encoder(self) -> TermEncoder:
        return TermEncoder.from_terms(self.inputs, self.terms)

    @cached_property
    def scoring_limits(self) -> FloatArray:
        """Two rows: the lowest and the highest input value of each term that gets a score."""
        inputs = {source.name: source for source in self.inputs}
        return np.array([compute_scoring_limits(inputs[t.input], t) for t in self.terms]).T

    @cached_property
    def coefficients(self) -> FloatArray:
        """A linear model's coefficient of each of `terms`."""
        assert self.linear_predictor
        return np.array([self.linear_predictor.coefficients[term.name] for term in self.terms])

    @cached_property
    def features(self) -> dict[str, FeatureColumn]:
        """The inputs that are radiomic features, by input name."""
        if self.members:
            return {name: c for member in self.members for name, c in member.features.items()}
        columns = {
            model_input.name: parse_column(model_input.name)
            for model_input in self.inputs
            if not model_input.clinical
        }
        return {name: column for name, column in columns.items() if column}

    @property
    def metric(self) -> str:
        return "C-index" if self.recipe.is_survival else "AUC"

    @property
    def takes_times(self) -> bool:
        """Whether validating the model needs survival times."""
        return self.recipe.is_survival or self.deadline is not None

    @property
    def time_unit(self) -> TimeUnit | None:
        source = self.survival or self.deadline
        return source.time_unit if source else None

    @property
    def horizons(self) -> list[float | None]:
        """The times at which it predicts a probability; None stands for a plain binary outcome."""
        if self.recipe.is_survival:
            return list(self.survival.horizons) if self.survival else []
        return [self.deadline.time if self.deadline else None]

    @property
    def probability_names(self) -> list[str]:
        """The name of the `risk.csv` column for each of `horizons`."""
        return [format_probability_name(horizon, self.time_unit) for horizon in self.horizons]

    def harmonise_inputs(self, raw: FloatArray) -> FloatArray:
        """Return the input matrix `raw` without its centre effects, if the model harmonises."""
        if not (harmonisation := self.harmonisation):
            return raw
        dataset = Dataset(self.inputs, raw)
        raw = raw.copy()
        centre, *columns = dataset.get_column_indices(
            [harmonisation.input, *harmonisation.references]
        )
        raw[:, columns] = harmonisation(raw[:, columns], dataset.get_level_names(centre))
        return raw

    def score_terms(self, terms: FloatArray) -> FloatArray:
        """Return the score of each row of standardised `terms`."""
        scores = self._apply_predictor(terms)
        if transform := self.score_transform:
            return transform.intercept + transform.slope * scores
        return scores

    def _apply_predictor(self, terms: FloatArray) -> FloatArray:
        if isinstance(self.predictor, GraphPredictor | NestedPredictor | RulePredictor):
            return self.predictor(terms)
        if isinstance(self.predictor, MeanPredictor):
            scores = (terms + self.encoder.centre).T
            return (
                np.asarray(scores.mean(axis=0))
                if self.recipe.is_survival
                else pool_log_odds(scores)
            )
        return np.asarray((terms * self.coefficients).sum(axis=1) + self.predictor.intercept)

    def score_inputs(self, raw: FloatArray) -> FloatArray:
        """Return the score of each row of `raw`, which has a column for each of `inputs`."""
        return self.score_terms(self.encoder(self.harmonise_inputs(raw)))

    def verify_example(self) -> bool:
        """Return whether the model and each of its components reproduce their worked examples."""
        components: list[Model | ImageNetwork] = [
            *self.members,
            *filter(None, [self.network, self.clinical_rival, self.combined_baseline]),
        ]
        if not all(component.verify_example() for component in components):
            return False
        if self.example is None:
            return True
        raw = np.array([self.example.inputs])
        for model_input, value in zip(self.inputs, self.example.inputs):
            if model_input.levels and value not in range(len(model_input.levels)):
                return False
        with np.errstate(all="ignore"):
            score = self.score_inputs(raw)[0]
            if (
                isinstance(self.predictor, GraphPredictor)
                and self.predictor.output == "probability"
            ):
                actual, expected = compute_probability(np.array([score, self.example.score]))
                return isclose(actual, expected, abs_tol=_PROBABILITY_TOLERANCE)
            return isclose(score, self.example.score, rel_tol=1e-9, abs_tol=1e-9)


def _has_fingerprints(fingerprints: list[int], members: list[Model]) -> bool:
    return all(member.fingerprints for member in members) if members else bool(fingerprints)


def format_probability_name(horizon: float | None, time_unit: str | None) -> str:
    """Return the name of the column of probabilities by `horizon`, which is None if binary."""
    return "event_probability" if horizon is None else f"event_probability_{horizon:g}_{time_unit}"


def is_high(scores: FloatArray, cut_off: float) -> BoolArray:
    """Return which of `scores` are in the high-risk group."""
    return scores > cut_off + _CUT_OFF_TOLERANCE


def compute_group_indices(scores: FloatArray, cut_offs: Sequence[float]) -> IntArray:
    """Return the index of each score's risk group: the number of `cut_offs` that it is above."""
    return np.asarray(np.sum([is_high(scores, cut_off) for cut_off in cut_offs], axis=0))
