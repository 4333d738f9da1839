import numpy as np
import pytest
import torch

from radiomics_outcome.deep.crop_loading import iter_crop_batches

CPU = torch.device("cpu")


def test_batches_keep_order(tmp_path):
    paths = [tmp_path / f"{index}.npy" for index in range(11)]
    for index, path in enumerate(paths):
        np.save(path, np.full((2, 3, 4, 5), index, np.float16))
    index_batches = [[3, 0], [10, 9, 8], [1], [2, 2], [7, 6], [4, 5]]
    path_batches = [[paths[index] for index in indices] for indices in index_batches]
    batches = list(iter_crop_batches(path_batches, CPU, torch.neg))
    assert [(-batch[:, 1, 2, 3, 4]).tolist() for batch in batches] == index_batches
    assert {batch.dtype for batch in batches} == {torch.float32}


def test_read_error_reaches_caller(tmp_path):
    with pytest.raises(FileNotFoundError):
        list(iter_crop_batches([[tmp_path / "missing.npy"]], CPU, torch.neg))
