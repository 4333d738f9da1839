"""The volumes within one series: its stacks, phases, echoes and time frames.

Only a series with repeated positions or mixed geometry has its files read again.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from hashlib import blake2b

import numpy as np
from pydicom import Dataset

from ...core.arrays import FloatArray, IntArray
from .datasets import decode_pixels, get_frame_attributes, get_text, read_dataset
from .geometry import GEOMETRY_TOLERANCE, MIN_STEP_MM, ORIENTATION, POSITION, SHAPE, THICKNESS
from .spacing import ROUNDING_MM

MIN_VOLUME_SLICES = 3
# Acquisitions that share more of their positions are phases, and not sections of one volume.
_MAX_OVERLAP_FRACTION = 0.25

# Attributes that distinguish volumes, each with its functional group in an enhanced file.
_CATEGORY_GROUPS = {
    "ImageType": "",
    "FrameType": "MRImageFrameTypeSequence",
    "StackID": "FrameContentSequence",
    "EchoTime": "",
    "EffectiveEchoTime": "MREchoSequence",
    "EchoNumbers": "",
    "InversionTime": "",
    "DiffusionBValue": "MRDiffusionSequence",
    "ConvolutionKernel": "",
    "KVP": "",
    "TemporalPositionIdentifier": "",
    "TemporalPositionIndex": "FrameContentSequence",
    "NominalPercentageOfCardiacPhase": "CardiacSynchronizationSequence",
    "NominalPercentageOfRespiratoryPhase": "RespiratorySynchronizationSequence",
    "AcquisitionNumber": "",
}
# These may also vary within a volume, and then only order the images at one position.
_ORDERING_GROUPS = {
    "TriggerTime": "",
    "FrameReferenceTime": "",
    "FrameAcquisitionDateTime": "FrameContentSequence",
    "AcquisitionTime": "",
}
_INSTANCE_KEYWORD = "InstanceNumber"


@dataclass(frozen=True, eq=False)
class SeriesPartition:
    """The volumes of a series.

    Attributes:
        volumes: The plane indices and the label of each volume.
        omitted_image_count: Omitted planes that belong to no volume.
        overlap_count: Omitted planes where two consecutive acquisitions meet.
    """

    volumes: list[tuple[IntArray, str]] = field(default_factory=list)
    omitted_image_count: int = 0
    overlap_count: int = 0


def partition_planes(
    planes: FloatArray, files: Sequence[str], frames: Sequence[int]
) -> SeriesPartition:
    """Split a series into volumes, without duplicates and reference images.

    Args:
        planes: A row of `read_planes` for each frame, all with a position.
        files: The file of each row.
        frames: The frame index of each row in its file.

    Returns:
        The volumes, in a reproducible order. There are none if the series holds only single images of
        differing geometry. A volume keeps repeated positions that no attribute distinguishes.
    """
    stacks = _group_by_geometry(planes)
    if len(stacks) == 1 and _is_equally_spaced(planes):
        return SeriesPartition([(stacks[0], "")])
    splitter = _StackSplitter(planes, files, frames)
    stacks = [splitter.drop_duplicates(stack) for stack in stacks]
    plane_count = sum(map(len, stacks))
    if len(stacks) > 1:
        stacks = [stack for stack in stacks if len(stack) >= MIN_VOLUME_SLICES]
    stacks = [splitter.drop_derived_images(stack) for stack in stacks]
    omitted_image_count = plane_count - sum(map(len, stacks))
    stacks = [splitter.drop_overlap(stack) for stack in stacks]
    overlap_count = plane_count - omitted_image_count - sum(map(len, stacks))
    volumes = []
    for stack in stacks:
        stack_labels = [_describe_geometry(planes[stack[0]])] if len(stacks) > 1 else []
        for indices, labels in splitter.split_volumes(stack):
            volumes.append((indices, ", ".join(stack_labels + labels)))
    return SeriesPartition(volumes, omitted_image_count, overlap_count)


def _group_by_geometry(planes: FloatArray) -> list[IntArray]:
    geometry = planes[:, ORIENTATION.start : SHAPE.stop]
    remaining, stacks = np.arange(len(planes)), []
    while remaining.size:
        difference = np.abs(geometry[remaining] - geometry[remaining[0]]).max(axis=1)
        stacks.append(remaining[difference <= GEOMETRY_TOLERANCE])
        remaining = remaining[difference > GEOMETRY_TOLERANCE]
    return sorted(stacks, key=lambda stack: (-len(stack), *geometry[stack[0]].round(2)))


def _compute_heights(planes: FloatArray) -> FloatArray:
    return np.asarray(planes[:, POSITION] @ np.cross(*planes[0, ORIENTATION].reshape(2, 3)))


def _is_equally_spaced(planes: FloatArray) -> bool:
    steps = np.diff(np.sort(_compute_heights(planes)))
    return not steps.size or bool(steps.min() >= MIN_STEP_MM and np.ptp(steps) < ROUNDING_MM)


def _describe_geometry(plane: FloatArray) -> str:
    normal = np.cross(*plane[ORIENTATION].reshape(2, 3))
    orientation = ("sagittal", "coronal", "axial")[np.abs(normal).argmax()]
    return f"{orientation} {plane[SHAPE][1]:.0f} x {plane[SHAPE][0]:.0f}"


def _parse_sort_key(text: str) -> tuple[float, str]:
    try:
        return float(text), ""
    except ValueError:
        return np.inf, text


class _StackSplitter:
    """Reads each plane's attributes on demand. Its methods take indices of parallel planes."""

    def __init__(self, planes: FloatArray, files: Sequence[str], frames: Sequence[int]) -> None:
        self._planes, self._files, self._frames = planes, files, frames
        self._read_header = lru_cache(2)(lambda file: read_dataset(file, pixels=False))
        self._hash_frames = cache(hash_frames)
        self._attributes: dict[int, dict[str, str]] = {}

    def drop_duplicates(self, indices: IntArray) -> IntArray:
        """Keep one of the planes that agree in position, attributes and pixel values."""
        unique_indices = []
        for repeats in self._group_by_position(indices):
            if len(repeats) == 1:
                unique_indices.append(repeats[0])
                continue
            candidates = defaultdict(list)
            for index in repeats:
                attributes = self._get_attributes(index)
                labels = tuple(attributes[key] for key in (*_CATEGORY_GROUPS, *_ORDERING_GROUPS))
                candidates[labels].append(index)
            for copies in candidates.values():
                if len(copies) > 1:
                    copies = list({self._hash_pixels(i): i for i in reversed(copies)}.values())
                unique_indices += copies
        return np.sort(unique_indices)

    def drop_derived_images(self, indices: IntArray) -> IntArray:
        """Drop one or two images of another ImageType that disturb a stack's spacing."""
        if _is_equally_spaced(self._planes[indices]):
            return indices
        types = self._get_values(indices, "ImageType")
        is_slice = np.array([types.count(value) >= MIN_VOLUME_SLICES for value in types])
        if is_slice.all() or not is_slice.any():
            return indices
        # An image that fills a position of the stack is a slice, whatever its ImageType.
        heights = _compute_heights(self._planes[indices])
        steps = np.diff(np.unique(heights[is_slice].round(2)))
        step = np.median(steps) if steps.size else np.inf
        distances = np.abs(heights[~is_slice, None] - heights[is_slice]).min(axis=1)
        is_slice[~is_slice] = np.abs(distances / step - 1) < 0.1
        return np.asarray(indices[is_slice])

    def drop_overlap(self, indices: IntArray) -> IntArray:
        """Keep the thinner slice at each position where one acquisition continues another."""
        positions = self._group_by_position(indices)
        if len(positions) == len(indices):
            return indices
        thicknesses = np.nan_to_num(self._planes[:, THICKNESS])
        sections = {
            index: (thicknesses[index], _parse_sort_key(acquisition))
            for index, acquisition in zip(indices, self._get_values(indices, "AcquisitionNumber"))
        }
        shared_counts = Counter(sections[i] for group in positions if len(group) > 1 for i in group)
        plane_counts = Counter(sections.values())
        is_junction = all(
            count <= _MAX_OVERLAP_FRACTION * plane_counts[section]
            for section, count in shared_counts.items()
        ) and all(len({sections[index] for index in group}) == len(group) for group in positions)
        if not is_junction or self._find_interleaving_key(indices):
            return indices
        return np.array([min(repeats, key=sections.__getitem__) for repeats in positions])

    def split_volumes(self, indices: IntArray) -> Iterator[tuple[IntArray, list[str]]]:
        """Yield each volume, with the attribute values that distinguish it."""
        positions = self._group_by_position(indices)
        is_repeated = len(positions) < len(indices)
        key = self._find_separating_key(positions) if is_repeated else None
        if key := key or self._find_interleaving_key(indices):
            values = self._get_values(indices, key)
            for rank, value in enumerate(sorted(set(values), key=_parse_sort_key), 1):
                # A date or time of day could identify the patient.
                is_time = key in _ORDERING_GROUPS
                label = f"frame {rank} by {key}" if is_time else f"{key} {value or 'absent'}"
                for volume, labels in self.split_volumes(indices[np.array(values) == value]):
                    yield volume, [label, *labels]
        elif is_repeated and (key := self._find_ordering_key(positions)):
            ranked = np.array([self._sort_by(repeats, key) for repeats in positions])
            for rank, volume in enumerate(ranked.T, 1):
                yield volume, [f"frame {rank} by {key}"]
        else:
            yield indices, []

    def _find_separating_key(self, positions: list[IntArray]) -> str | None:
        """Find an attribute that is constant in each volume and differs at a repeated position."""
        indices, repeat_count = np.concatenate(positions), max(map(len, positions))
        for key in (*_CATEGORY_GROUPS, *_ORDERING_GROUPS):
            if len(set(self._get_values(indices, key))) <= repeat_count and any(
                len(set(self._get_values(repeats, key))) > 1 for repeats in positions
            ):
                return key
        return None

    def _find_ordering_key(self, positions: list[IntArray]) -> str | None:
        """A rank identifies a volume only if no position lacks one of the volumes."""
        repeat_count = max(map(len, positions))
        for key in (*_ORDERING_GROUPS, _INSTANCE_KEYWORD):
            if all(
                len(set(self._get_values(repeats, key))) == repeat_count for repeats in positions
            ):
                return key
        return None

    def _find_interleaving_key(self, indices: IntArray) -> str | None:
        """Find an attribute that separates volumes of one range whose positions are offset."""
        heights = _compute_heights(self._planes[indices])
        steps = np.diff(np.sort(heights))
        if len(indices) < 2 * MIN_VOLUME_SLICES or _is_equally_spaced(self._planes[indices]):
            return None
        # An interleaved MR acquisition is one volume, with slices no closer than their thickness.
        if steps.min() >= 0.9 * self._planes[indices[0], THICKNESS]:
            return None
        for key in _CATEGORY_GROUPS:
            values = np.array(self._get_values(indices, key))[np.argsort(heights)]
            is_volume = min(Counter(values).values()) >= MIN_VOLUME_SLICES
            if is_volume and np.count_nonzero(values[1:] != values[:-1]) > 2 * len(set(values)):
                return key
        return None

    def _group_by_position(self, indices: IntArray) -> list[IntArray]:
        heights = _compute_heights(self._planes[indices])
        order = np.argsort(heights, kind="stable")
        return np.split(indices[order], np.flatnonzero(np.diff(heights[order]) >= MIN_STEP_MM) + 1)

    def _sort_by(self, indices: IntArray, key: str) -> list[int]:
        return sorted(indices, key=lambda index: _parse_sort_key(self._get_attributes(index)[key]))

    def _get_values(self, indices: IntArray, key: str) -> list[str]:
        return [self._get_attributes(index)[key] for index in indices]

    def _get_attributes(self, index: int) -> dict[str, str]:
        if index not in self._attributes:
            header, frame = self._read_header(self._files[index]), self._frames[index]
            attributes = {
                key: _get_normalised_text(
                    get_frame_attributes(header, frame, group) if group else header, key
                )
                for key, group in (_CATEGORY_GROUPS | _ORDERING_GROUPS).items()
            }
            # The date orders a series that runs past midnight.
            attributes["AcquisitionTime"] = (
                f"{get_text(header, 'AcquisitionDate')}T{attributes['AcquisitionTime']}"
            )
            attributes[_INSTANCE_KEYWORD] = f"{get_text(header, _INSTANCE_KEYWORD)}.{frame:06}"
            self._attributes[index] = attributes
        return self._attributes[index]

    def _hash_pixels(self, index: int) -> bytes:
        return self._hash_frames(self._files[index])[self._frames[index]]


def _get_normalised_text(dataset: Dataset, key: str) -> str:
    """Normalise numbers, since a second export may write 80 as 80.0."""
    value = dataset.get(key)
    return f"{value:.10g}" if isinstance(value, int | float) else get_text(dataset, key)


def hash_frames(file: str) -> list[bytes]:
    """Return a digest of each frame's decoded values, whatever the transfer syntax."""
    dataset, digests = read_dataset(file), []
    for frame, stored_values in enumerate(decode_pixels(dataset)):
        scaling = get_frame_attributes(dataset, frame, "PixelValueTransformationSequence")
        digest = blake2b(stored_values.astype(np.float64).tobytes())
        digest.update(
            repr(
                [
                    _get_normalised_text(scaling, f"Rescale{suffix}")
                    for suffix in ("Slope", "Intercept")
                ]
            ).encode()
        )
        digests.append(digest.digest())
    return digests
