"""Simulated DICOM, written tag by tag with pydicom alone, so that it also runs inside Slicer."""

from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

# No table, note, report or message may hold any of these.
NAME = "Quillfeather^Zebedee"
PATIENT_ID = "MRN4471902"
BIRTH_DATE = "19470311"
STUDY_DATE = "20190823"
UID_ROOT = "1.2.826.0.1.3680043.8.498."
IDENTIFIERS = (
    "quillfeather",
    "zebedee",
    "mrn4471902",
    BIRTH_DATE,
    STUDY_DATE,
    UID_ROOT,
    "st nowhere",
)
AXIAL = (1, 0, 0, 0, 1, 0)
HALF_LIFE = 6586.2
_SOP_CLASSES = {
    "CT": uid.CTImageStorage,
    "PT": uid.PositronEmissionTomographyImageStorage,
    "MR": uid.MRImageStorage,
    "RTSTRUCT": uid.RTStructureSetStorage,
    "RTDOSE": uid.RTDoseStorage,
    "RTPLAN": uid.RTPlanStorage,
    "SEG": uid.SegmentationStorage,
}


def create_item(**tags):
    """Return a dataset with the `tags` that are not None."""
    dataset = Dataset()
    for key, value in tags.items():
        if value is not None:
            setattr(dataset, key, value)
    return dataset


def create_study_tags(patient_id=PATIENT_ID):
    """Return the tags that the series of one study share, with new UIDs."""
    return {
        "PatientName": NAME,
        "PatientID": patient_id,
        "PatientBirthDate": BIRTH_DATE,
        "InstitutionName": "St Nowhere",
        "StudyDate": STUDY_DATE,
        "StudyInstanceUID": uid.generate_uid(),
        "FrameOfReferenceUID": uid.generate_uid(),
    }


def create_instance(modality, study_tags, **tags):
    """Return a SOP instance without pixels. `tags` override `study_tags`."""
    default_tags = {"SpecificCharacterSet": "ISO_IR 192", "SeriesInstanceUID": uid.generate_uid()}
    dataset = create_item(
        **default_tags | study_tags | tags, Modality=modality, SOPClassUID=_SOP_CLASSES[modality]
    )
    dataset.SOPInstanceUID, dataset.file_meta = uid.generate_uid(), FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def _round_coordinates(values):
    return [round(float(value), 6) for value in values]


def create_series(
    stored, study_tags=None, modality="CT", spacing=(3, 1, 1), origin=(0, 0, 0), **tags
):
    """Return a dataset for each slice. `spacing` is between slices, rows and columns."""
    orientation = np.array(tags.pop("orientation", AXIAL), float)
    step = np.array(tags.pop("step", np.cross(orientation[:3], orientation[3:]) * spacing[0]))
    default_tags = {
        "SeriesInstanceUID": uid.generate_uid(),
        "SeriesNumber": 2,
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "Manufacturer": "Simulated",
        "ManufacturerModelName": f"{modality} One",
        "ImageOrientationPatient": _round_coordinates(orientation),
        "PixelSpacing": list(spacing[1:]),
        "SliceThickness": spacing[0],
        "RescaleSlope": 1,
        "RescaleIntercept": 0,
    }
    study_tags, slices = study_tags or create_study_tags(), []
    for index, plane in enumerate(np.asarray(stored)):
        dataset = create_instance(modality, study_tags, **default_tags | tags)
        dataset.InstanceNumber, dataset.ImagePositionPatient = (
            index + 1,
            _round_coordinates(origin + index * step),
        )
        plane = plane.astype(np.uint16 if plane.dtype == np.uint16 else np.int16)
        dataset.set_pixel_data(plane, "MONOCHROME2", 16, generate_instance_uid=False)
        slices.append(dataset)
    return slices


def create_pet_series(stored, study_tags=None, tracer=None, **tags):
    """Return a PET of 70 kg and 350 MBq after one half-life, so that 2,500 Bq/ml is SUV 1."""
    injection = {
        "RadiopharmaceuticalStartTime": "100000",
        "RadionuclideTotalDose": 350e6,
        "RadionuclideHalfLife": HALF_LIFE,
    }
    default_tags = {
        "SeriesNumber": 3,
        "Units": "BQML",
        "DecayCorrection": "START",
        "CorrectedImage": ["ATTN", "DECY"],
        "PatientWeight": 70,
        "SeriesDate": STUDY_DATE,
        "SeriesTime": "114946.2",
        "AcquisitionDate": STUDY_DATE,
        "AcquisitionTime": "114946.2",
        "RadiopharmaceuticalInformationSequence": [create_item(**injection | (tracer or {}))],
    }
    return create_series(stored, study_tags, "PT", **default_tags | tags)


def save_datasets(datasets, directory, stem="IM"):
    """Write `datasets` with shuffled numbers and no extension, as a PACS does."""
    Path(directory).mkdir(parents=True, exist_ok=True)
    for file_number, dataset in zip(np.random.default_rng(0).permutation(len(datasets)), datasets):
        dataset.save_as(Path(directory, f"{stem}{file_number}"), enforce_file_format=True)
    return Path(directory)


def compute_patient_point(plane, row, column):
    """Return the LPS coordinates of a continuous pixel index of `plane`."""
    row_direction, column_direction = np.reshape(
        np.array(plane.ImageOrientationPatient, float), (2, 3)
    )
    row_spacing, column_spacing = map(float, plane.PixelSpacing)
    corner = np.array(plane.ImagePositionPatient, float)
    return corner + column_direction * row * row_spacing + row_direction * column * column_spacing


def create_rectangles(slices, rows, columns):
    """Return a contour on each slice around the half-open pixel ranges `rows` and `columns`."""
    (top, bottom), (left, right) = np.subtract(rows, 0.5), np.subtract(columns, 0.5)
    corners = [(top, left), (top, right), (bottom, right), (bottom, left)]
    return [
        np.array([compute_patient_point(plane, *corner) for corner in corners]) for plane in slices
    ]


def _copy_study_tags(plane):
    return {key: plane.get(key) for key in create_study_tags()}


def create_structure_set(slices, structures, contour_type="CLOSED_PLANAR"):
    """Return an RTSTRUCT. `structures` maps names to contours, as a dictionary or as pairs."""
    pairs = list(structures.items() if isinstance(structures, dict) else structures)
    frame = slices[0].FrameOfReferenceUID
    referenced_series = create_item(SeriesInstanceUID=slices[0].SeriesInstanceUID)
    study = create_item(RTReferencedSeriesSequence=[referenced_series])
    return create_instance(
        "RTSTRUCT",
        _copy_study_tags(slices[0]) | {"FrameOfReferenceUID": None},
        ReferencedFrameOfReferenceSequence=[
            create_item(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])
        ],
        StructureSetROISequence=[
            create_item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
            for number, (name, _) in enumerate(pairs, 1)
        ],
        # Reversed, since the two sequences are linked by ROI number and not by order.
        ROIContourSequence=[
            create_item(
                ReferencedROINumber=number,
                ContourSequence=[
                    create_item(
                        ContourGeometricType=contour_type,
                        ContourData=_round_coordinates(contour.ravel()),
                    )
                    for contour in contours
                ],
            )
            for number, (_, contours) in enumerate(pairs, 1)
        ][::-1],
        RTROIObservationsSequence=[create_item(ObservationNumber=1)],
    )


# The volumes of the structures of `write_head_and_neck_patient`, in cubic millimetres.
PRIMARY_VOLUME_MM3, NODE_VOLUME_MM3 = 3 * 6 * 16 * 14, 3 * (3 * 8 * 8 + 2 * 6 * 6)


def write_head_and_neck_patient(
    directory, patient_id=PATIENT_ID, names=("GTV-1", "GTVn L", "GTVn R"), **pet_tags
):
    """Write a CT, a PET on a coarser grid with an SUVmax of 4, and an RTSTRUCT."""
    study_tags, rng = create_study_tags(patient_id), np.random.default_rng(1)
    body_mask = np.hypot(*(np.indices((64, 64)) - 31.5)) < 29
    ct = np.where(body_mask, 1040, 24) + rng.normal(0, 30, (20, 64, 64))
    ct[6:12, 20:36, 24:38] += 60
    ct = create_series(ct, study_tags, RescaleIntercept=-1024)
    pet = np.where(body_mask[::2, ::2], 2500, 0) + rng.normal(0, 50, (20, 32, 32))
    pet[6:12, 10:18, 12:19] = rng.uniform(5000, 9000, (6, 8, 7))
    pet[8, 13, 15] = 10000
    pet = create_pet_series(pet, study_tags, spacing=(3, 2, 2), origin=(0.5, 0.5, 0), **pet_tags)
    contours = [
        create_rectangles(ct[6:12], (20, 36), (24, 38)),
        create_rectangles(ct[7:10], (38, 46), (42, 50)),
        create_rectangles(ct[12:14], (38, 44), (14, 20)),
    ]
    non_tumour_structures = [
        ("BODY", create_rectangles(ct, (4, 60), (4, 60))),
        ("PTV70", contours[0]),
    ]
    save_datasets(ct, Path(directory, "ct"))
    save_datasets(pet, Path(directory, "pet"))
    save_datasets(
        [create_structure_set(ct, [*non_tumour_structures, *zip(names, contours)])],
        Path(directory, "rt"),
        "RS",
    )
    return Path(directory)
