"""The Study tab's settings in the scene, and the files that they name.

They are a parameter of their own beside `PanelState`, so that a change of them never invalidates
the open patient's results.
"""

import json
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from .panel_state import get_parameter_node
from .study_plan import StudySettings

_PARAMETER_NAME = "study"


def load_study_settings(scene: Any) -> StudySettings:
    """Read the settings from `scene`. Unknown keys are ignored, and missing ones default."""
    return _parse_settings(get_parameter_node(scene).GetParameter(_PARAMETER_NAME))


def save_study_settings(scene: Any, settings: StudySettings) -> None:
    """Write `settings` to `scene`."""
    get_parameter_node(scene).SetParameter(_PARAMETER_NAME, json.dumps(asdict(settings)))


def is_missing_file(name: str) -> bool:
    """Return whether `name` is the path of a file that does not exist. A built-in name is none."""
    # A scene that was saved on Windows has backslashes on every system.
    return ("/" in name or "\\" in name) and not Path(name).exists()


@lru_cache(maxsize=1)
def _parse_settings(text: str) -> StudySettings:
    stored = json.loads(text or "{}")
    return StudySettings(**{name: stored[name] for name in vars(StudySettings()) if name in stored})
