"""Score the public lung crops with Aerts's published weights, under each interpretation."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from radiomics_outcome.core.arrays import FloatArray
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.io.artifacts.presets import load_protocol
from radiomics_outcome.io.cases import CaseFiles
from radiomics_outcome.metrics.concordance import compute_concordance
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.workflows.execution.batches import map_cases
from radiomics_outcome.workflows.execution.patient_source import PatientSource

COHORT = Path(__file__).parent.parent.parent / "shared" / "data" / "lung" / "cohort.csv"
ORIGINAL_WEIGHTS, ORIGINAL_MEDIAN = np.array([2.42e-11, -5.38e-03, -1.47e-04, 9.39e-06]), -0.1191567
REFITTED_WEIGHTS = np.array([1.74e-11, -16.5, 4.95e-05, 2.81e-06])
RUN_FEATURE = "glrlm_GrayLevelNonUniformity"
# Which axis of the crops was the 3 mm one is unknown.
SPACINGS = ([3, 1, 1], [1, 3, 1], [1, 1, 3])


def extract_signature(
    case: Case, compactness: str, spacing: list[int], offset: float
) -> FloatArray:
    """Return energy, compactness, grey level non-uniformity, the same in HLH, and volume."""
    classes = {
        "firstorder": ["Energy"],
        "glrlm": [RUN_FEATURE[6:]],
        "shape": [compactness, "VoxelVolume"],
    }
    setting = {"binWidth": 25, "resampledPixelSpacing": spacing, "voxelArrayShift": offset}
    images = {"Original": {}, "Wavelet": {"wavelet": "coif1"}}
    protocol = load_protocol([{"featureClass": classes, "setting": setting, "imageType": images}])
    values = extract_case_features(case, protocol, threaded=False).values
    names = [
        "original_firstorder_Energy",
        f"original_shape_{compactness}",
        f"original_{RUN_FEATURE}",
    ]
    names += [f"wavelet-HLH_{RUN_FEATURE}", "original_shape_VoxelVolume"]
    return np.array([values[f"CT.GTVp.{name}"] for name in names])


def extract_variants(files: CaseFiles, threaded: bool) -> dict[str, FloatArray]:
    """Return the signature under each interpretation, with one row per candidate spacing."""
    case = files.load_case(load_protocol("ct"))
    image = case.images["CT"]
    clipped_case = replace(case, images={"CT": replace(image, voxels=np.maximum(image.voxels, 0))})

    def extract_at_each_spacing(source_case: Case, offset: float) -> FloatArray:
        return np.array(
            [
                extract_signature(source_case, "Compactness1AsPrinted", spacing, offset)
                for spacing in SPACINGS
            ]
        )

    features_by_variant = {
        f"original, HU + {offset}": extract_at_each_spacing(case, offset)
        for offset in (0, 1000, 2000)
    }
    binned = features_by_variant["original, HU + 0, bins from 0"] = features_by_variant[
        "original, HU + 0"
    ].copy()
    binned[:, 2] = extract_at_each_spacing(clipped_case, 0)[:, 2]
    return features_by_variant | {
        "refitted, 1 mm": extract_signature(case, "Compactness1", [1, 1, 1], 0)[None]
    }


def format_range(values: object, format_spec: str) -> str:
    """Format the minimum and maximum of `values`, once if they print the same."""
    ends = dict.fromkeys(
        f"{end:{format_spec}}" for end in np.percentile(np.array(values), [0, 100])
    )
    return " to ".join(ends)


def main() -> None:
    """Print each variant's C-index, 95% CI, median score and correlation with volume."""
    patients = PatientSource(cohort=COHORT)
    results = map_cases(extract_variants, patients.list_cases(), None, lambda *_: None).results
    table = patients.load_tables().features.select_rows(results)
    outcome = Outcome(table.parse_numbers("died") == 1, table.parse_numbers("days"))
    print(f"{len(results)} patients; the published median is {ORIGINAL_MEDIAN}.")
    for name in next(iter(results.values())):
        values = np.array(
            [features_by_variant[name] for features_by_variant in results.values()]
        ).transpose(1, 0, 2)
        scores = values[..., :4] @ (
            ORIGINAL_WEIGHTS if name.startswith("original") else REFITTED_WEIGHTS
        )
        estimates = [
            compute_concordance(outcome, [(np.arange(len(results)), s)]).estimate for s in scores
        ]
        cells = [
            name,
            format_range([estimate.value for estimate in estimates], ".3f"),
            format_range([[estimate.low, estimate.high] for estimate in estimates], ".3f"),
            format_range(np.median(scores, axis=1), "+.2f"),
            format_range([spearmanr(s, v[:, 4]).statistic for s, v in zip(scores, values)], "+.2f"),
        ]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
