"""The built-in lung nodule model."""

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from sklearn.metrics import roc_auc_score

import radiomics_outcome as ro
from radiomics_outcome.reporting.formatting import build_card_sections
from radiomics_outcome.reporting.plots import build_reference_plot

MODEL = ro.load_model("lung-nodule-malignancy")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def score_nodule(image, mask):
    return ro.predict_risk(MODEL, ro.load_case({"CT": image}, {"GTVp": mask}))["score"].item()


def read_nodule(data, nodule_id):
    return [sitk.ReadImage(data / "nodules" / k / f"{nodule_id}.nii.gz") for k in ("image", "mask")]


def test_card_states_ratings_and_diagnoses():
    ratings, diagnoses = MODEL.validations
    assert (ratings.patients, ratings.distinct_patients, diagnoses.patients) == (516, 337, 75)
    assert ratings.concordance.value >= 0.95
    (summary,) = dict(build_card_sections(MODEL))["Summary"]
    for text in ("opinions", str(ratings.concordance), str(diagnoses.concordance)):
        assert text in summary
    assert build_reference_plot(MODEL).title.startswith("516 cases of 337 patients")


def test_score_ignores_voxels_outside_contour(data):
    """This contour reaches the last slice of its crop, as half of the training contours do."""
    image, mask = read_nodule(data, "LIDC-IDRI-0003_R_3")
    padded_image, padded_mask = (
        sitk.ConstantPad(volume, (3, 0, 4), (0, 2, 5)) for volume in (image, mask)
    )
    changed_image = sitk.Mask(padded_image, padded_mask != 0, outsideValue=-500)
    assert score_nodule(changed_image, padded_mask) == pytest.approx(score_nodule(image, mask))


def test_scores_from_images_rank_ratings(data):
    nodules = pd.read_csv(data / "nodules" / "cohort.csv").dropna(subset="malignant")[::10]
    scores = np.array([score_nodule(*read_nodule(data, name)) for name in nodules["id"]])
    assert roc_auc_score(nodules["malignant"], scores) > 0.9
