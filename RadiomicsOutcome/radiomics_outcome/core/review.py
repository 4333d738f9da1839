"""The vocabulary of a cohort's review, which Slicer's process shares."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, get_args

REVIEW_DIRECTORY_SUFFIX = ".review"

Decision = Literal["unreviewed", "accepted", "flagged", "excluded"]
# A decision, except that an accepted patient with a corrected contour is "corrected".
ReviewStatus = Literal["unreviewed", "accepted", "corrected", "flagged", "excluded"]
# A fixed list, because reasons are printed in reports, where free text could name a patient.
ExclusionReason = Literal[
    "poor image quality",
    "image artefact",
    "wrong or unreadable image",
    "lesion not fully imaged",
    "no visible lesion",
    "unusable contour",
    "prior treatment",
    "not eligible",
    "duplicate patient",
    "other reason",
]
DECISIONS: tuple[Decision, ...] = get_args(Decision)
REVIEW_STATUSES: tuple[ReviewStatus, ...] = get_args(ReviewStatus)
EXCLUSION_REASONS: tuple[ExclusionReason, ...] = get_args(ExclusionReason)

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_GROUP_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#C9BC1F")
_OTHER_COLOUR = "#8A939C"


def assign_group_colours(groups: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Return the legend label and colour of each group. The smallest groups, and "", share grey."""
    counts = Counter(groups)
    names = [name for name, _ in counts.most_common() if name]
    other_label = "other or unknown" if len(names) > len(_GROUP_COLOURS) else "unknown"
    styles = dict.fromkeys(counts, (other_label, _OTHER_COLOUR))
    return styles | {name: (name, colour) for name, colour in zip(names, _GROUP_COLOURS)}
