"""What the name of an image states: its modality, its time point, or a difference of two images.

In `PET_week2`, `PET` is the modality and `week2` the time point. `GTVp@week2` names the contour
that replaces `GTVp` on the images of that time point.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

MODALITIES = ("CT", "PET", "MR", "DOSE")
QUALIFIER_SEPARATOR = "@"

DeltaKind = Literal["absolute", "relative"]

_MODALITY_WORD = re.compile(r"(CT|PET|MR|DOSE)(?:(?<=MR)I)?(\d*)", re.IGNORECASE)
_MR_SEQUENCE_WORD = re.compile(r"T[12](W|C|CE|GD|FS)?|FLAIR|ADC|DWI|DCE|STIR|SWI", re.IGNORECASE)
_DELTA_INFIXES: dict[DeltaKind, str] = {"absolute": "-minus-", "relative": "-relative-to-"}


class DeltaName(NamedTuple):
    """The image field of a delta feature's column, such as `CT_week2-minus-CT`."""

    follow_up: str
    baseline: str
    kind: DeltaKind

    def __str__(self) -> str:
        return f"{self.follow_up}{_DELTA_INFIXES[self.kind]}{self.baseline}"


def parse_delta_name(image_name: str | None) -> DeltaName | None:
    """Parse the image field of a column, or return None if it names a single image."""
    for kind, infix in _DELTA_INFIXES.items():
        follow_up, _, baseline = (image_name or "").partition(infix)
        if follow_up and baseline:
            return DeltaName(follow_up, baseline, kind)
    return None


def list_source_images(image_name: str) -> list[str]:
    """Return the baseline and the follow-up of a delta, or else `image_name` alone."""
    delta = parse_delta_name(image_name)
    return [delta.baseline, delta.follow_up] if delta else [image_name]


def get_modality(image_name: str, include_mr_sequences: bool = True) -> str | None:
    """Return the one of `MODALITIES` that a word of `image_name` states, or None.

    Args:
        image_name: Such as `CT`, `PET_week2`, `baseline CT` or `T2`.
        include_mr_sequences: Whether a sequence such as `T1`, which may also be a visit, means MR.
    """
    words = _split_words(image_name)
    modalities = {match[1].upper() for word in words if (match := _MODALITY_WORD.fullmatch(word))}
    if modalities:
        return modalities.pop() if len(modalities) == 1 else None
    return "MR" if include_mr_sequences and any(map(_MR_SEQUENCE_WORD.fullmatch, words)) else None


@lru_cache(256)
def get_time_point(image_name: str) -> str:
    """Return the words of `image_name` other than its modality and MR sequence, joined by `_`."""
    is_mr = get_modality(image_name) == "MR"
    words = (
        match[2] if (match := _MODALITY_WORD.fullmatch(word)) else word
        for word in _split_words(image_name)
        if not (is_mr and _MR_SEQUENCE_WORD.fullmatch(word))
    )
    return "_".join(filter(None, words))


def select_images(qualifier: str, image_names: Iterable[str]) -> list[str]:
    """Return the `image_names` of which `qualifier` is the name or the time point."""
    return [name for name in image_names if qualifier and qualifier in (name, get_time_point(name))]


def split_region_key(region_key: str) -> tuple[str, str]:
    """Split `GTVp@week2` into the region's name and its qualifier, which may be empty."""
    name, _, qualifier = region_key.partition(QUALIFIER_SEPARATOR)
    return name, qualifier


def find_region_key(region_name: str, image_name: str, region_keys: Iterable[str]) -> str | None:
    """Return the key of the image's own contour, else its time point's, else the shared one's."""
    qualifiers = filter(None, (image_name, get_time_point(image_name)))
    candidates = [f"{region_name}{QUALIFIER_SEPARATOR}{qualifier}" for qualifier in qualifiers]
    available_keys = set(region_keys)
    return next((key for key in (*candidates, region_name) if key in available_keys), None)


def has_only_doses(image_names: Iterable[str]) -> bool:
    """Return whether there is an image, and every image is a dose."""
    return set(map(get_modality, image_names)) == {"DOSE"}


def _split_words(image_name: str) -> list[str]:
    return re.findall(r"[^\W_]+", image_name)
