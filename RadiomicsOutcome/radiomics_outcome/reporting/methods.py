"""A study's methods paragraph."""

from .. import __version__
from ..core.errors import format_count
from ..model.auto_choice import AutoChoice
from ..model.model import Model
from ..model.risk_groups import format_group
from .auto_summary import AutoSummary
from .formatting import describe_group_rule, format_duration
from .protocol_text import describe_protocol
from .recalibration_sections import describe_recalibration
from .sample_size import describe_sample_size, get_sample_size
from .study_result import StudyResult

_UNTRAINED_DESCRIPTIONS = {
    "typed": "The score was a published linear signature, with its weights as typed.",
    "wrapped": "The score was that of a network trained elsewhere.",
    "averaged": "The model was the mean of {}.",
}
_CUT_OFF_DESCRIPTIONS = {
    "median": "the median training score",
    "youden": "the training score with the highest Youden index",
    "half": "a probability of 0.5",
}


def describe_cut_off(study: StudyResult) -> str:
    """Name the rule that set the cut-off of the highest risk group."""
    if rule := study.model.recipe.risk_groups:
        highest = {"quantiles": rule.quantiles[-1:], "probabilities": rule.probabilities[-1:]}
        return describe_group_rule(study.model, rule.model_copy(update=highest))
    return (
        _CUT_OFF_DESCRIPTIONS[study.model.recipe.cut_off]
        if study.model.is_trained
        else "the model's cut-off"
    )


def describe_methods(study: StudyResult) -> str:
    """Describe the study in one paragraph, for the methods section of a paper."""
    describers = (
        _describe_patients,
        _describe_features,
        _describe_sample_size,
        _describe_preprocessing,
        _describe_selection,
        _describe_estimator,
        _describe_validation_scheme,
        _describe_statistics,
    )
    return " ".join(filter(None, (describe(study) for describe in describers)))


def _describe_patients(study: StudyResult) -> str:
    model, validation = study.model, study.validation
    noun = "simulated patients" if model.card.simulated else "patients"
    text = f"We analysed {validation.patients} {noun}, of whom {validation.events} had the event"
    if model.deadline:
        text += (
            f" within {format_duration(model.deadline.time, model.deadline.time_unit)}; earlier "
            "censoring was handled by inverse probability of censoring weighting (IPCW)"
        )
    if model.takes_times and not validation.competing:
        text += (
            "; follow-up that ended for any other reason, a competing event included, was censored"
        )
    if study.exclusions:
        reasons = (f"{reason}: {count}" for reason, count in study.exclusion_counts.items())
        text += f". We excluded {len(study.exclusions)} more ({'; '.join(reasons)})"
    return f"{text}."


def _describe_features(study: StudyResult) -> str:
    model = study.model
    if model.network or model.members:
        return ""
    if study.fit_summary:
        subject, feature_count = "study", study.fit_summary.candidate_count
    else:
        subject, feature_count = "model", sum(not source.clinical for source in model.inputs)
    definition = "settings that were not recorded"
    if protocol := model.protocol:
        conventions = {"IBSI" if part.is_ibsi else "pyradiomics" for part in protocol.parts}
        definition = (
            f"the protocol {protocol.name}, under {' and '.join(sorted(conventions))} conventions"
        )
    sentences = []
    if feature_count:
        sentences.append(
            f"The {subject} had {format_count(feature_count, 'feature')}, defined by {definition}."
        )
        if protocol:
            sentences.append(describe_protocol(protocol))
    if names := [
        source.name for source in model.inputs if source.clinical and not source.harmonises
    ]:
        sentences.append(f"The clinical inputs were {', '.join(names)}.")
    return " ".join(sentences)


def _describe_sample_size(study: StudyResult) -> str:
    size = get_sample_size(study)
    return f"There were {describe_sample_size(size)}" if size else ""


def _describe_harmonisation(model: Model) -> str:
    if not model.harmonisation:
        return ""
    return (
        f"Features were harmonised by {model.harmonisation.input} with ComBat, without covariates, "
        "against a reference from the training patients. "
    )


def _describe_preprocessing(study: StudyResult) -> str:
    model = study.model
    if model.network:
        crop = model.network.crop
        windows = " and ".join(
            f"{role} from {low:g} to {high:g}" for role, (low, high) in crop.images.items()
        )
        return (
            f"The network's input was {windows}{''.join(f', {name}' for name in crop.masks)}, in a crop of "
            f"{' x '.join(map(str, crop.size))} voxels of {crop.spacing:g} mm centred on "
            f"{' and '.join(crop.regions)}."
        )
    if not model.is_trained:
        return ""
    log_text = " skewed positive inputs were log-transformed," if model.recipe.logarithms else ""
    if model.recipe.ranks:
        log_text = (
            " radiomic features were replaced by the normal scores of their ranks among the training "
            f"patients,{log_text.replace(' skewed', ' other skewed')}"
        )
    clipping_text = (
        " Values outside the training range were clipped to it." if model.recipe.clamp else ""
    )
    return (
        f"{_describe_harmonisation(model)}Missing values were imputed with the training "
        f"median,{log_text} and inputs were standardised; constant and duplicate ones were "
        f"dropped.{clipping_text}"
    )


def _describe_selection(study: StudyResult) -> str:
    fit_summary = study.fit_summary
    if not fit_summary:
        return ""
    stability_sources = " and ".join(
        f"{ranks.kind} of {ranks.patient_count} patients" for ranks in fit_summary.stability_ranks
    )
    descriptions = []
    for step, counts in zip(study.model.recipe.selection, fit_summary.selection_steps):
        input_count, selected_count, none_passed = counts
        text = str(step)
        if step.method == "stability":
            if not stability_sources:
                continue
            text += f", by {stability_sources}"
        fallback = "; none passed, so the best was kept" if none_passed else ""
        descriptions.append(f"{text} ({selected_count} of {input_count}{fallback})")
    return f"We kept {'; then '.join(descriptions)}." if descriptions else ""


def _describe_estimator(study: StudyResult) -> str:
    model, recipe = study.model, study.model.recipe
    if not model.is_trained:
        member_names = ", ".join(member.name for member in model.members)
        return _UNTRAINED_DESCRIPTIONS[model.origin].format(member_names)
    name = recipe.estimator_class.describe(model.competing)
    inputs = "images" if model.network else f"{len(model.terms)} terms"
    sentences = [
        f"The model was {name} on {inputs}{_format_hyperparameters(model)}.",
        _describe_tuning(model),
        recipe.estimator_class.describe_training(recipe),
        summary.describe_final_model() if (summary := AutoSummary.from_study(study)) else "",
    ]
    if study.fit_summary and study.fit_summary.favours_clinical:
        sentences.append(
            "That penalty applied to the features; the clinical terms had a fixed ridge penalty "
            "of 1."
        )
    if recipe.is_ensemble:
        folds = f"the {recipe.inner_folds} inner folds"
        if 0 < (recipe.members or 0) < recipe.inner_folds:
            folds = f"{recipe.members} of {folds}"
        sentences.append(f"The probabilities of the models of {folds} were averaged.")
    if rule := recipe.risk_groups:
        sentences.append(f"Risk groups were divided at {describe_group_rule(model, rule)}.")
    else:
        sentences.append(
            f"The {format_group(model, 'high')} had a score above {describe_cut_off(study)}."
        )
    return " ".join(filter(None, sentences))


def _format_hyperparameters(model: Model) -> str:
    """Return the hyperparameters in parentheses after a space, or "" if none are recorded."""
    settings = model.settings
    if AutoChoice.from_settings(settings):
        return ""
    if not settings and model.linear_predictor:
        settings = {"penalty": model.linear_predictor.penalty}
    text = ", ".join(
        f"{key.replace('_', ' ')} {value:{'.3g' if isinstance(value, float) else ''}}"
        for key, value in settings.items()
    )
    return f" ({text})" if text else ""


def _describe_tuning(model: Model) -> str:
    recipe = model.recipe
    if not recipe.tuned_settings:
        return ""
    names = " and ".join(recipe.tuned_settings).replace("_", " ")
    score = "Huynh's weighted score" if recipe.tuning == "weighted" else f"the mean {model.metric}"
    text = f"We tuned the {names} by {score} in {recipe.inner_folds} inner folds"
    if recipe.refine:
        text += f", in a second stage among {recipe.refine} nearby values"
    return f"{text}."


def _describe_validation_scheme(study: StudyResult) -> str:
    if study.validation.external:
        sentences = ["The model was frozen before these patients were scored."]
        if not study.validation.overlap_checked:
            sentences.append("Overlap with its training patients could not be checked.")
        return " ".join([*sentences, *study.notes])
    return (
        f"Performance was estimated by {study.validation.method}, split by patient (seed "
        f"{study.model.recipe.seed}), with every step, the cut-off included, refitted in each fold."
    )


def _describe_calibration(study: StudyResult) -> str:
    text = ""
    if study.validation.calibration:
        text += (
            " Calibration was assessed by the ratio of observed to expected events, "
            "calibration-in-the-large, the calibration slope, and the Brier score against that of "
            "the null model."
        )
    if recalibration := study.recalibration:
        text += (
            f" The model was then recalibrated. {describe_recalibration(study.model)} That was "
            f"assessed by {recalibration.method.partition(' of ')[0]}."
        )
    return text


def _describe_statistics(study: StudyResult) -> str:
    validation, is_survival = study.validation, study.model.recipe.is_survival
    method = "the infinitesimal jackknife" if is_survival else "DeLong's method"
    text = f"The 95% CI of the {'Harrell C-index' if is_survival else 'AUC'} is from {method}."
    if validation.comparisons:
        names = "; ".join(baseline.name for baseline in validation.comparisons)
        text += (
            f" The model was compared with each baseline model ({names}) by the same method, "
            "paired, and by 1,000 paired bootstrap draws."
        )
    if validation.external and validation.additions:
        text += (
            " Incremental value was tested by cross-validating each baseline model on these "
            "patients, with and without the model's score."
        )
    if study.model.network and validation.additions and not validation.external:
        text += " The network was added to a baseline model by averaging their probabilities."
    if not validation.external or validation.additions:
        text += " The variance of a cross-validated estimate was doubled, to allow for refitting."
    if validation.curves:
        curves = "Aalen-Johansen cumulative incidence" if validation.competing else "Kaplan-Meier"
        text += f" Risk groups are shown as {curves} curves"
        text += f", and compared by a {validation.p_method} test." if validation.p_method else "."
    text += _describe_calibration(study)
    statistics = study.statistics
    if statistics.uno_concordances:
        text += " Uno's C-index was truncated at each horizon."
    if statistics.ratios.rows:
        text += (
            f" {statistics.ratios.kind.capitalize()}s are from unpenalised regression on complete "
            "cases, with Wald intervals."
        )
    if statistics.cohort.row_count > statistics.cohort.patient_count:
        text += " Intervals and tests took the patient, and not the row, as the independent unit."
    return f"{text} The software was RadiomicsOutcome {__version__}."
