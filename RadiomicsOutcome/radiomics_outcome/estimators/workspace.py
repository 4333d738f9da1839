"""The files that an image network uses while it trains."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, eq=False)
class TrainingWorkspace:
    """The crops and checkpoints of one study.

    Attributes:
        directory: Where checkpoints are written.
        crop_paths: One file for each patient, named by a digest of its content.
        on_epoch_end: Called with the number of epochs finished since its last call.
    """

    directory: Path
    crop_paths: list[Path]
    on_epoch_end: Callable[[int], None] = lambda epoch_count: None
