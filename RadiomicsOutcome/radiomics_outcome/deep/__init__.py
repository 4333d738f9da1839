"""Training neural networks and computing their attention maps. Only this package needs PyTorch."""

import os
from importlib.util import find_spec

from ..core.errors import InputError

# Threads that busy-wait make training ten times slower on a loaded machine.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def require_torch() -> None:
    """Raise InputError if PyTorch is not installed."""
    if not find_spec("torch"):
        raise InputError(
            "Training a network, and mapping its attention, need PyTorch; install the extra 'deep' "
            "(pip install '.[deep]'), and in Slicer choose that Python under Setup."
        )
