"""The segmenter's two cohorts, and their split by patient."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.io.images.volumes import image_from_volume, read_volume

# The slice axis of each cohort. The headers of `lung` lack it, but its contours have steps along it.
SLICE_AXES = {"lung": 2, "nodules": 0}
DEFAULT_DATA_DIRECTORY = Path(__file__).resolve().parents[3] / "shared" / "data"


@dataclass(frozen=True)
class Lesion:
    """A CT crop with its expert contour, and its row of `cohort.csv`."""

    image: Image
    region: Region
    row: dict[str, str]


def assign_split(patient_id: str) -> str:
    """Return `test` (20% of ids), `validation` (12%) or `training`, from a hash of `patient_id`."""
    bucket = int(sha256(patient_id.encode()).hexdigest(), 16) % 100
    return "test" if bucket < 20 else "validation" if bucket < 32 else "training"


def get_patient_id(row: dict[str, str]) -> str:
    """Return the patient of a cohort row. A patient may have several nodules."""
    return row.get("patient", row["id"])


def read_lesion(image_path: Path, mask_path: Path, row: dict[str, str]) -> Lesion:
    """Read a CT and its mask."""
    image, mask = (
        image_from_volume(read_volume(path), path.name) for path in (image_path, mask_path)
    )
    return Lesion(image, Region.from_mask(mask.voxels, mask.grid), row)


def iter_lesions(cohort_directory: Path, split: str) -> Iterator[Lesion]:
    """Yield the lesions of one split of a cohort, except those with an empty mask."""
    with (cohort_directory / "cohort.csv").open(newline="") as stream:
        rows = [row for row in csv.DictReader(stream) if assign_split(get_patient_id(row)) == split]
    for row in rows:
        image_path, mask_path = (cohort_directory / row[key] for key in ("image:CT", "region:GTVp"))
        lesion = read_lesion(image_path, mask_path, row)
        if not lesion.region.is_empty:
            yield lesion
