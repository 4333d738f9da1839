"""Simulated RTDOSE and RTPLAN, written with pydicom alone, so that they also run inside Slicer."""

from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid

from simulated_dicom import AXIAL, create_instance, create_item, create_study_tags

_SCALING = 1e-6


def create_rtdose(gray, study_tags, spacing=(3, 2, 2), plan_uids=None, beams=(), **tags):
    """Return the dose of `beams` or else of whole plans. `tags` override any attribute."""
    beam_items = [create_item(ReferencedBeamNumber=number) for number in beams]
    group = create_item(ReferencedFractionGroupNumber=1, ReferencedBeamSequence=beam_items)
    plans = [
        create_item(
            ReferencedSOPInstanceUID=plan_uid,
            ReferencedFractionGroupSequence=[group] if beams else None,
        )
        for plan_uid in plan_uids or [uid.generate_uid()]
    ]
    plan_type = "PLAN" if len(plans) == 1 else "MULTI_PLAN"
    default_tags = {
        "ImagePositionPatient": [0, 0, 0],
        "ImageOrientationPatient": list(AXIAL),
        "PixelSpacing": list(spacing[1:]),
        "GridFrameOffsetVector": [spacing[0] * index for index in range(len(gray))],
        "DoseUnits": "GY",
        "DoseType": "PHYSICAL",
        "DoseSummationType": "BEAM" if beams else plan_type,
        "DoseGridScaling": _SCALING,
        "ReferencedRTPlanSequence": plans,
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "PixelRepresentation": 0,
        "PixelData": np.rint(gray / _SCALING).astype("<u4").tobytes(),
    }
    default_tags |= dict(zip(("NumberOfFrames", "Rows", "Columns"), gray.shape))
    default_tags |= {"BitsAllocated": 32, "BitsStored": 32, "HighBit": 31}
    return create_instance("RTDOSE", study_tags, **default_tags | tags)


def create_rtplan(study_tags, fraction_count, beams=(1,)):
    """Return a plan with the treatment `beams`, and a setup beam."""
    delivery_types = dict.fromkeys(beams, "TREATMENT") | {99: "SETUP"}
    group = create_item(
        FractionGroupNumber=1,
        NumberOfFractionsPlanned=fraction_count,
        ReferencedBeamSequence=[
            create_item(ReferencedBeamNumber=number) for number in delivery_types
        ],
    )
    beam_items = [
        create_item(BeamNumber=number, TreatmentDeliveryType=delivery_type)
        for number, delivery_type in delivery_types.items()
    ]
    return create_instance(
        "RTPLAN", study_tags, FractionGroupSequence=[group], BeamSequence=beam_items
    )


def save_dataset(dataset, path):
    """Write `dataset`, and return `path` as text."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return str(path)


def read_study_tags(directory):
    """Return the study's tags of a patient from `write_head_and_neck_patient`."""
    ct_slice = pydicom.dcmread(next(Path(directory, "ct").iterdir()))
    return {key: ct_slice.get(key) for key in create_study_tags()}


def add_head_and_neck_dose(directory, name="RD"):
    """Add a dose that peaks at 70 Gy in GTVp to a patient from `write_head_and_neck_patient`."""
    z, y, x = np.indices((24, 34, 34)) * np.reshape([2.5, 2, 2], (3, 1, 1, 1))
    distance = np.sqrt((z - 25) ** 2 + (y - 28) ** 2 + (x - 30) ** 2)
    gray = 70 / (1 + (distance / 22) ** 4)
    dose = create_rtdose(gray, read_study_tags(directory), (2.5, 2, 2))
    return save_dataset(dose, Path(directory, "rt", name))
