"""Reading batches of crops from disk, ahead of the network that takes them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

_READER_THREAD_COUNT = 8
# The number of batches that are read beyond the one in use.
_PREFETCH_BATCH_COUNT = 2


def iter_crop_batches(
    path_batches: Sequence[Sequence[Path]],
    device: torch.device,
    transform: Callable[[Tensor], Tensor],
) -> Iterator[Tensor]:
    """Yield a float32 tensor on `device` for each batch of `.npy` files.

    Threads read the next batches into page-locked memory, from which a copy to a GPU does not
    wait for the work that is queued on it.

    Args:
        path_batches: The files of each batch.
        device: Where the batches go.
        transform: Applied to each crop on `device`, in order and on the calling thread.
    """

    def read_crop(path: Path) -> Tensor:
        stored = np.load(path, mmap_mode="r")
        crop = torch.empty(stored.shape, dtype=torch.float16, pin_memory=device.type == "cuda")
        np.copyto(crop.numpy(), stored)
        return crop

    with ThreadPoolExecutor(_READER_THREAD_COUNT) as pool:
        pending: list[list[Future[Tensor]]] = []
        for index in range(len(path_batches)):
            for paths in path_batches[index + len(pending) : index + 1 + _PREFETCH_BATCH_COUNT]:
                pending.append([pool.submit(read_crop, path) for path in paths])
            crops = (future.result().to(device, non_blocking=True) for future in pending.pop(0))
            yield torch.stack([transform(crop.float()) for crop in crops])
