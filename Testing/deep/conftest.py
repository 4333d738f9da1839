import pytest

torch = pytest.importorskip("torch", reason="the extra 'deep' is not installed")
# These networks are too small to parallelise, and idle threads are slow on a loaded machine.
torch.set_num_threads(1)
