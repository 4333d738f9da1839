"""Reading of one DICOM file: its attributes and its stored pixels."""

import logging
import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import Dataset, uid
from pydicom.datadict import keyword_for_tag
from pydicom.dataset import FileMetaDataset
from pydicom.pixels.utils import pixel_array

from ...core import limits
from ...core.arrays import Array, FloatArray
from ...core.errors import InputError

# pydicom's warnings quote a value or a file path, either of which may identify the patient.
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE
warnings.filterwarnings("ignore", module="pydicom")
logging.getLogger("pydicom").setLevel(logging.CRITICAL)

_PIXEL_KEYWORDS = (
    *("Rows", "Columns", "BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation"),
    *("SamplesPerPixel", "PixelData"),
)


@contextmanager
def translate_read_errors(subject: str) -> Iterator[None]:
    """Replace any parsing error in the block with an `InputError`.

    A damaged file can raise nearly any exception in pydicom, with its contents in the message.

    Args:
        subject: The start of the message, such as `A DICOM header`.
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception:
        raise InputError(
            f"{subject} is damaged, cut short or incomplete; export it again."
        ) from None


def read_dataset(path: Path | str, pixels: bool = True) -> Dataset:
    """Read a DICOM file, with or without a preamble and file meta information.

    Args:
        path: The file.
        pixels: Whether to read the pixel data too.
    """
    dataset = pydicom.dcmread(path, stop_before_pixels=not pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def get_text(dataset: Dataset, key: str | int) -> str:
    """Return an ASCII attribute as it is stored, in a tenth of the time of pydicom's conversion.

    Args:
        dataset: A header or a sequence item.
        key: A keyword or a tag.

    Returns:
        The values joined by backslashes, or an empty string if the attribute is absent.
    """
    element = dataset.get_item(key)
    value = None if element is None else element.value
    if isinstance(value, bytes):
        return value.decode("latin-1").strip("\0 ")
    if isinstance(value, pydicom.multival.MultiValue):
        return "\\".join(map(str, value))
    return "" if value is None else str(value)


def get_numbers(dataset: Dataset, key: str | int) -> FloatArray:
    """Return the values of a decimal or integer string, or an empty array if it is absent."""
    text = get_text(dataset, key)
    try:
        return np.array(text.split("\\") if text else (), np.float64)
    except ValueError:
        raise _build_number_error(key, text) from None


def get_number(dataset: Dataset, key: str | int, default: float = np.nan) -> float:
    """Return the value of a decimal or integer string, or `default` if it is absent or empty."""
    text = get_text(dataset, key)
    try:
        return float(text or default)
    except ValueError:
        raise _build_number_error(key, text) from None


def _build_number_error(key: str | int, text: str) -> InputError:
    """Quote only numeric text, since a damaged element may hold an identifier."""
    name = key if isinstance(key, str) else keyword_for_tag(key) or f"element {key:08X}"
    is_numeric = re.fullmatch(r"[-+\d.,eE\\ ]{1,100}", text)
    value = f" '{text}'" if is_numeric else ""
    cause = "has a decimal comma" if is_numeric and "," in text else "is not a valid number"
    return InputError(
        f"The DICOM header cannot be read, as {name}{value} {cause}; correct it, or export the "
        "files again."
    )


def hash_patient_id(dataset: Dataset) -> str:
    """Return a hash of the PatientID that ignores case, or an empty string without an id."""
    patient_id = str(dataset.get("PatientID") or "").strip().casefold()
    if not patient_id:
        return ""
    return blake2b(patient_id.encode(errors="replace"), digest_size=16).hexdigest()


def get_frame_count(dataset: Dataset) -> int:
    """Return the NumberOfFrames, which is 1 if it is absent or zero."""
    return int(get_number(dataset, "NumberOfFrames", 1)) or 1


def get_frame_attributes(dataset: Dataset, frame: int, group: str) -> Any:
    """Return the dataset that holds one group of a frame's attributes.

    Args:
        dataset: A classic or enhanced file.
        frame: The index of the frame.
        group: The keyword of a functional group, such as `PixelMeasuresSequence`.

    Returns:
        The per-frame item of `group`, or else the shared item, or else `dataset`.
    """
    for key, index in (
        ("PerFrameFunctionalGroupsSequence", frame),
        ("SharedFunctionalGroupsSequence", 0),
    ):
        if (groups := dataset.get(key)) and (items := groups[index].get(group)):
            return items[0]
    return dataset


def check_voxel_count(voxel_count: int) -> None:
    """Raise `InputError` if `voxel_count` exceeds the limit for one image."""
    if voxel_count > limits.MAX_IMAGE_VOXELS:
        raise InputError(
            f"The DICOM series is past the limit of {limits.MAX_IMAGE_VOXELS:,} voxels; crop it."
        )


def decode_pixels(dataset: Dataset) -> Array:
    """Return the stored values of a greyscale file as (frames, rows, columns), not rescaled."""
    shape = get_frame_count(dataset), dataset.Rows, dataset.Columns
    check_voxel_count(shape[0] * shape[1] * shape[2])
    # A label map's palette only colours its labels.
    has_palette = "PALETTE" in get_text(dataset, "PhotometricInterpretation")
    if dataset.SamplesPerPixel != 1 or (has_palette and get_text(dataset, "Modality") != "SEG"):
        raise InputError("The DICOM series holds colour images; choose the scan itself.")
    is_compressed = dataset.file_meta.TransferSyntaxUID.is_compressed
    return (_decompress_pixels(dataset) if is_compressed else pixel_array(dataset)).reshape(shape)


def _decompress_pixels(dataset: Dataset) -> Array:
    """Decode with SimpleITK's GDCM, which gets only `_PIXEL_KEYWORDS` and so rescales nothing."""
    pixel_dataset = Dataset({dataset[key].tag: dataset[key] for key in _PIXEL_KEYWORDS})
    pixel_dataset.NumberOfFrames, pixel_dataset.PhotometricInterpretation = (
        get_frame_count(dataset),
        "MONOCHROME2",
    )
    pixel_dataset.SOPClassUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    pixel_dataset.SOPInstanceUID = uid.UID("2.25.1")
    pixel_dataset.file_meta = FileMetaDataset()
    pixel_dataset.file_meta.TransferSyntaxUID = syntax = dataset.file_meta.TransferSyntaxUID
    # On Windows, a temporary file cannot be opened again until it is closed.
    with tempfile.NamedTemporaryFile(suffix=".dcm", delete=False) as file:
        path = Path(file.name)
    try:
        pixel_dataset.save_as(path, enforce_file_format=True)
        return np.asarray(sitk.GetArrayFromImage(sitk.ReadImage(path, imageIO="GDCMImageIO")))
    except RuntimeError:
        raise InputError(
            f"The DICOM pixels are damaged, or their compression ({syntax.name}) cannot be "
            "read; export them uncompressed."
        ) from None
    finally:
        path.unlink()
