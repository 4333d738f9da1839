"""The undo stack of automatic contours, their corrections and their removals."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from .lesion import Lesion

_MAX_STEP_COUNT = 20


@dataclass(frozen=True)
class _UndoStep:
    """`revert` applies only while the mask of `lesion` has `checksum`, so it discards no manual edit."""

    lesion: Lesion
    checksum: int
    kind: str
    revert: Callable[[], None]


class LesionUndoStack:
    """The latest changes of one patient's lesions."""

    def __init__(self) -> None:
        self._steps: deque[_UndoStep] = deque(maxlen=_MAX_STEP_COUNT)

    @property
    def can_undo(self) -> bool:
        """Whether there is a change to revert, and its segment has not been edited since."""
        step = self._steps[-1] if self._steps else None
        return bool(step and step.lesion.exists and step.lesion.compute_checksum() == step.checksum)

    def push_step(self, lesion: Lesion, revert: Callable[[], None], kind: str = "") -> None:
        """Record a change of `lesion` that has just been made, and the function that reverts it."""
        self._steps.append(_UndoStep(lesion, lesion.compute_checksum(), kind, revert))

    def is_continuation(self, lesion: Lesion, kind: str) -> bool:
        """Return whether the next change of `lesion`, of this `kind`, belongs to the latest step."""
        if not (kind and self.can_undo):
            return False
        return (self._steps[-1].lesion, self._steps[-1].kind) == (lesion, kind)

    def extend_step(self) -> None:
        """Make the latest step also revert the change that has just been made to its lesion."""
        step = self._steps[-1]
        self._steps[-1] = replace(step, checksum=step.lesion.compute_checksum())

    def undo_step(self) -> Lesion:
        """Revert the latest step, and return its lesion. It requires `can_undo`."""
        step = self._steps.pop()
        step.revert()
        return step.lesion
