"""The fit of `head-neck-survival`: a clinical Cox model, with two volumes added to it.

No public cohort has both many patients and node contours, so the parts come from two cohorts. Each
part is fitted to a design that is a linear function of the stored terms, so the result is one
linear model.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.linalg import block_diag

from radiomics_outcome.core.arrays import BoolArray, FloatArray
from radiomics_outcome.estimators.ridge_solver import RidgeSolver
from radiomics_outcome.metrics.likelihoods import create_loss
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.metrics.survival_curves import estimate_baseline_hazard, evaluate_hazard
from radiomics_outcome.model.inputs import (
    UNKNOWN,
    Dataset,
    Term,
    TermCondition,
    TermEncoder,
    Transform,
)
from radiomics_outcome.model.intervals import IntervalModel
from radiomics_outcome.model.model import BaselineSurvival
from radiomics_outcome.training.intervals import fit_interval_model

from .common import PRIMARY_VOLUME, VOLUME_FEATURE

NODE_VOLUME = f"CT.GTVn.{VOLUME_FEATURE}"
HORIZONS = [365.0, 730.0, 1095.0, 1825.0]
# The ridge penalty of a standardised volume, for each patient. It is fixed, not tuned.
VOLUME_PENALTY = 0.05
_STAGE_BY_VOLUME = {PRIMARY_VOLUME: "T", NODE_VOLUME: "N"}
# Adding 1 mL, in mm³, gives a patient without nodes a finite logarithm.
_NODE_TRANSFORM = Transform(offset=1000, log=True)
_SITE = "tumour_site"
_OROPHARYNX = TermCondition(input=_SITE, level="oropharynx")
_UNKNOWN_SITE = TermCondition(input=_SITE, level=UNKNOWN)


@dataclass(frozen=True, eq=False)
class LinearFit:
    """A Cox model with a coefficient for each of `terms`."""

    terms: list[Term]
    coefficients: FloatArray
    survival: BaselineSurvival
    intervals: IntervalModel

    def predict_scores(self, dataset: Dataset) -> FloatArray:
        """Return the log hazard ratio of each patient of `dataset`."""
        return _encode_terms(self.terms, dataset) @ self.coefficients

    def count_expected_events(self, dataset: Dataset, outcome: Outcome) -> FloatArray:
        """Return each patient's cumulative hazard at the end of their follow-up."""
        assert outcome.time is not None
        hazard = evaluate_hazard(self.survival.times, self.survival.cumulative_hazard, outcome.time)
        return np.asarray(hazard * np.exp(self.predict_scores(dataset)))


def mask_inputs(dataset: Dataset, names: Sequence[str]) -> Dataset:
    """Return a copy of `dataset` in which the inputs `names` are unknown for every patient."""
    raw = dataset.raw.copy()
    for index in dataset.get_column_indices(names):
        raw[:, index] = dataset.inputs[index].parse_value("")
    return Dataset(dataset.inputs, raw)


def _encode_terms(terms: Sequence[Term], dataset: Dataset) -> FloatArray:
    return TermEncoder.from_terms(dataset.inputs, terms)(dataset.raw)


def _create_indicator(
    name: str, level: str, centre: float = 0, condition: TermCondition | None = None
) -> Term:
    return Term(input=name, level=level, low=0, high=1, centre=centre, scale=1, condition=condition)


def _create_known_terms(dataset: Dataset) -> list[Term]:
    """Return centred terms for age, for each known level. HPV counts only in the oropharynx."""
    terms = []
    site_names = dataset.get_level_names(*dataset.get_column_indices([_SITE]))
    for column, source in enumerate(dataset.inputs):
        if not source.levels:
            values = dataset.raw[:, column]
            low, high, mean = values.min(), values.max(), values.mean()
            terms.append(
                Term(input=source.name, fill=mean, low=low, high=high, centre=mean, scale=10)
            )
            continue
        names, condition = dataset.get_level_names(column), None
        if source.name == "HPV":
            is_tested = (site_names == _OROPHARYNX.level) & (names != UNKNOWN)
            names, condition = names[is_tested], _OROPHARYNX
        terms += [
            _create_indicator(source.name, level, np.mean(names == level), condition)
            for level in source.levels
            if level in names
        ]
    return terms


def fit_clinical_part(dataset: Dataset, outcome: Outcome) -> LinearFit:
    """Fit Cox regression to patients whose values are known, apart from HPV.

    An unknown value stands for the average over its known levels. That underestimates the mean
    hazard, which is convex in the score. So each unknown level's coefficient is then shifted until
    the expected deaths match those observed when that input is masked in all patients.
    """
    known_terms = _create_known_terms(dataset)
    design = _encode_terms(known_terms, dataset)
    hpv_names = dataset.get_level_names(*dataset.get_column_indices(["HPV"]))
    design[np.ix_(hpv_names == UNKNOWN, [term.input == "HPV" for term in known_terms])] = 0
    fit = fit_interval_model(design, outcome, HORIZONS)
    assert fit

    # Each further term has its column in the map from terms to `design`, and the inputs to mask.
    unknown_terms: list[tuple[Term, FloatArray, list[str]]] = []
    for source in dataset.inputs:
        if source.levels:  # Age has a fill value instead.
            centres = [term.centre * (term.input == source.name) for term in known_terms]
            masked_names = [_SITE, "HPV"] if source.name == _SITE else [source.name]
            condition = _OROPHARYNX if source.name == "HPV" else None
            term = _create_indicator(source.name, UNKNOWN, 0, condition)
            unknown_terms.append((term, np.array(centres), masked_names))
    is_site_or_hpv = [term.input in (_SITE, "HPV") for term in known_terms]
    for level in ("negative", "positive"):
        means = design[hpv_names == level].mean(axis=0) * is_site_or_hpv
        unknown_terms.append((_create_indicator("HPV", level, 0, _UNKNOWN_SITE), means, [_SITE]))

    terms = [*known_terms, *(term for term, _, _ in unknown_terms)]
    term_map = np.column_stack([np.eye(len(known_terms)), *(c for _, c, _ in unknown_terms)])
    imputing_terms, imputing_map = _create_imputing_terms(terms, term_map, design)
    terms, term_map = terms + imputing_terms, np.column_stack([term_map, imputing_map])
    coefficients = fit.coefficients @ term_map
    survival = _estimate_survival(outcome, design @ fit.coefficients)
    # This shares `terms` and `coefficients`, which are calibrated in place.
    current = LinearFit(terms, coefficients, survival, fit)

    def compute_log_ratio(masked: Dataset, rows: slice | BoolArray) -> float:
        expected = current.count_expected_events(masked, outcome)
        return float(np.log(outcome.event[rows].sum() / expected[rows].sum()))

    for index, (term, _, masked_names) in enumerate(unknown_terms, len(known_terms)):
        masked = mask_inputs(dataset, masked_names)
        coefficients[index] += compute_log_ratio(masked, _encode_terms([term], masked)[:, 0] > 0)
    age_index = next(index for index, term in enumerate(terms) if term.input == "age")
    age = terms[age_index]
    shift = compute_log_ratio(mask_inputs(dataset, ["age"]), slice(None)) / coefficients[age_index]
    terms[age_index] = age.model_copy(update={"fill": float(age.centre + age.scale * shift)})

    covariance = term_map.T @ fit.covariance @ term_map
    padding = np.zeros((len(HORIZONS), len(terms) - len(known_terms)))
    intervals = _extend_intervals(fit, coefficients, covariance, padding)
    return LinearFit(terms, coefficients, survival, intervals)


def _create_imputing_terms(
    terms: Sequence[Term], term_map: FloatArray, design: FloatArray
) -> tuple[list[Term], FloatArray]:
    """Return terms that replace an unknown ECOG by its regression on the other inputs but HPV.

    Records often lack ECOG, and it is correlated with age and stage. With only its overall average,
    the probabilities would vary too little.

    Args:
        terms: The terms of `design`, followed by those of unknown levels.
        term_map: The linear map from `terms` to `design`.
        design: The training patients' values of the known terms.

    Returns:
        Copies of `terms` that apply if ECOG is unknown, and their columns of the map.
    """
    is_ecog = np.array([term.input == "ECOG" for term in terms])
    is_predictor = ~is_ecog & [term.condition is None for term in terms]
    targets, predictors = (np.flatnonzero(m[: design.shape[1]]) for m in (is_ecog, is_predictor))
    slopes = np.linalg.lstsq(design[:, predictors], design[:, targets], rcond=1e-10)[0]
    columns = np.zeros_like(term_map)
    columns[targets] = slopes.T @ term_map[predictors]
    update = {"condition": TermCondition(input="ECOG", level=UNKNOWN)}
    copies = [term.model_copy(update=update) for term in compress(terms, is_predictor)]
    return copies, columns[:, is_predictor]


def _estimate_survival(outcome: Outcome, scores: FloatArray) -> BaselineSurvival:
    """Return Breslow's estimate at the times at which it steps, and at the last supported time."""
    times, hazard = estimate_baseline_hazard(outcome, scores)
    is_kept = np.diff(hazard, prepend=0) > 0
    is_kept[-1] = True
    return BaselineSurvival(
        time_unit="days",
        times=times[is_kept].tolist(),
        cumulative_hazard=hazard[is_kept].tolist(),
        horizons=HORIZONS,
    )


def _extend_intervals(
    intervals: IntervalModel, coefficients: FloatArray, covariance: FloatArray, added: FloatArray
) -> IntervalModel:
    """Return intervals of more terms, whose values at each reference point are a row of `added`."""
    return IntervalModel(
        coefficients=coefficients.tolist(),
        covariance=covariance.tolist(),
        references=[
            reference.model_copy(update={"terms": [*reference.terms, *row]})
            for reference, row in zip(intervals.references, added.tolist())
        ],
    )


def add_volumes(
    clinical: LinearFit, dataset: Dataset, outcome: Outcome, volume_names: Sequence[str]
) -> LinearFit:
    """Add volumes to `clinical`, whose score is a fixed offset and whose baseline hazard is kept.

    Each volume enters as the residual of its logarithm given the T or N category. A patient with
    the usual volumes for their stage therefore keeps the clinical probability.

    Args:
        clinical: The clinical part.
        dataset: The patients who have volumes. Their T and N are known.
        outcome: Their survival.
        volume_names: `PRIMARY_VOLUME`, and optionally `NODE_VOLUME`.
    """
    clinical_terms = _encode_terms(clinical.terms, dataset)
    volume_terms, stage_rows = [], []
    for name in volume_names:
        term, stage_row = _create_residual_term(name, clinical.terms, clinical_terms, dataset)
        volume_terms.append(term)
        stage_rows.append(stage_row)
    stage_map = np.array(stage_rows)
    residuals = _encode_terms(volume_terms, dataset) - clinical_terms @ stage_map.T
    offsets, loss = clinical_terms @ clinical.coefficients, create_loss(outcome)

    def fit_slopes(penalty: float) -> FloatArray:
        solver = RidgeSolver(residuals, outcome)
        solver.loss = lambda scores: loss(scores + offsets)
        solver.solve(np.full(len(volume_names), penalty), 1e-8)
        return solver.weights

    # The cohorts are independent. Conditioning on the offset's slope takes a block of the information.
    joint = fit_interval_model(np.column_stack([residuals, offsets]), outcome, HORIZONS)
    assert joint
    slope_covariance = np.linalg.inv(np.linalg.inv(joint.covariance)[:-1, :-1])
    term_map = np.eye(len(clinical.terms) + len(volume_terms))
    term_map[len(clinical.terms) :, : len(clinical.terms)] = -stage_map
    reference_terms = np.array([reference.terms for reference in clinical.intervals.references])
    intervals = _extend_intervals(
        clinical.intervals,
        np.append(clinical.coefficients, fit_slopes(0)) @ term_map,
        term_map.T @ block_diag(clinical.intervals.covariance, slope_covariance) @ term_map,
        reference_terms @ stage_map.T,
    )
    slopes = fit_slopes(VOLUME_PENALTY * len(outcome))
    coefficients = np.append(clinical.coefficients, slopes) @ term_map
    return LinearFit([*clinical.terms, *volume_terms], coefficients, clinical.survival, intervals)


def _create_residual_term(
    name: str, terms: Sequence[Term], values: FloatArray, dataset: Dataset
) -> tuple[Term, FloatArray]:
    """Return the term of the volume `name`, and the weights of `terms` that give its expected value.

    The term minus that value has a mean of 0 and a standard deviation of 1 in `dataset`.
    """
    volumes = dataset.select_columns([name]).raw[:, 0]
    term = Term(
        input=name,
        fill=np.median(volumes),
        low=volumes.min(),
        high=volumes.max(),
        log=name == PRIMARY_VOLUME,
        transform=None if name == PRIMARY_VOLUME else _NODE_TRANSFORM,
        centre=0,
        scale=1,
    )
    logarithms = _encode_terms([term], dataset)[:, 0]
    *known_indices, unknown_index = (
        index
        for index, other in enumerate(terms)
        if other.input == _STAGE_BY_VOLUME[name] and not other.condition
    )
    design = np.column_stack([values[:, known_indices], np.ones(len(volumes))])
    solution = np.linalg.lstsq(design, logarithms, rcond=1e-10)[0]
    scale = np.std(logarithms - design @ solution)
    weights = np.zeros(len(terms))
    weights[known_indices] = solution[:-1] / scale
    weights[unknown_index] = weights[known_indices] @ [terms[i].centre for i in known_indices]
    return term.model_copy(update={"centre": float(solution[-1]), "scale": float(scale)}), weights
