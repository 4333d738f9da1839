"""The request that registers one image to another."""

from dataclasses import dataclass
from typing import TypedDict

from ..core.arrays import FloatArray
from .cases import SerialisedImage
from .messages import WorkerRequest


class RegistrationReply(TypedDict):
    """The 4 x 4 matrix from the moving image's LPS coordinates to the fixed image's."""

    matrix: FloatArray


@dataclass(frozen=True)
class RegisterRequest(WorkerRequest[RegistrationReply]):
    """Register `moving` to `fixed` rigidly, or by the DICOM REG or ITK transform at `path`."""

    fixed: SerialisedImage
    moving: SerialisedImage
    path: str = ""
