"""DICOM Spatial Registration objects (PS3.3 C.20.2)."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from pydicom import Dataset

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...imaging.image import Image
from ...imaging.registration import require_rigid
from .datasets import get_numbers, get_text, hash_patient_id, read_dataset, translate_read_errors


def read_spatial_registration(path: Path, images: Mapping[str, Image]) -> FloatArray:
    """Return the rigid matrix from the first of two images' LPS coordinates to the second's.

    The object may register either image to the other, or both to a third frame of reference.

    Args:
        path: The REG file.
        images: The moving image and then the fixed image, by name.
    """
    with translate_read_errors(str(path)):
        dataset = read_dataset(path, pixels=False)
        if "DeformableRegistrationSequence" in dataset:
            raise InputError(
                f"{path} is a deformable registration, which would change volumes; export the "
                "rigid one, or give each image its own contours."
            )
        if not dataset.get("RegistrationSequence"):
            raise InputError(f"{path} is not a DICOM spatial registration (REG); check the path.")
        matrix_by_frame = {get_text(dataset, "FrameOfReferenceUID"): np.eye(4)} | {
            get_text(item, "FrameOfReferenceUID"): _compose_matrices(item, path)
            for item in dataset.RegistrationSequence
        }
        patient_digest = hash_patient_id(dataset)
    frames = []
    for role, image in images.items():
        if not (frame := image.metadata.frame_of_reference):
            raise InputError(
                f"{path} identifies images by their DICOM frame of reference, and the {role} "
                "image has none; give its DICOM series, or use an ITK transform file."
            )
        if frame not in matrix_by_frame or len({patient_digest, image.patient_digest} - {""}) > 1:
            raise InputError(
                f"{path} does not register the patient and frame of reference of the {role} "
                "image; choose the registration of these two series."
            )
        frames.append(frame)
    moving_matrix, fixed_matrix = (matrix_by_frame[frame] for frame in frames)
    return np.asarray(np.linalg.solve(fixed_matrix, moving_matrix), np.float64)


def _compose_matrices(registration: Dataset, path: Path) -> FloatArray:
    """Return the matrix from the frame of `registration` to the object's own frame."""
    items = [
        item
        for matrices in registration.get("MatrixRegistrationSequence") or ()
        for item in matrices.get("MatrixSequence") or ()
    ]
    numbers = [get_numbers(item, "FrameOfReferenceTransformationMatrix") for item in items]
    if {len(values) for values in numbers} != {16}:
        raise InputError(f"{path} lacks a 4 x 4 transformation matrix; export it again.")
    matrix = np.eye(4)
    # The first item is applied first.
    for values in numbers:
        matrix = values.reshape(4, 4) @ matrix
    return require_rigid(matrix, str(path))
