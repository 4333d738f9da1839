"""The encoding and routing of the messages between Slicer and the worker."""

import numpy as np
import pytest

from radiomics_outcome.core.progress import ignore_progress
from radiomics_outcome.ipc import requests
from radiomics_outcome.ipc.encoding import LENGTH_PREFIX, decode_message, encode_message
from radiomics_outcome.ipc.messages import WorkerRequest
from radiomics_outcome.worker.router import build_routes


def encode_and_decode(message):
    data = bytearray().join(encode_message(message))
    text_length, array_length = LENGTH_PREFIX.unpack_from(data)
    assert len(data) == LENGTH_PREFIX.size + text_length + array_length
    return decode_message(data[LENGTH_PREFIX.size :], text_length)


def test_every_request_has_a_handler():
    assert build_routes(ignore_progress).keys() == set(WorkerRequest.__subclasses__())


def test_nested_request_round_trip():
    case = {"images": {"CT": {"path": "肺.nii"}}, "regions": {"GTVn": None}}
    request = requests.ExportReportRequest(
        requests.PredictRequest(case, "m.romodel", protocol=["ct"]), "report.html"
    )
    assert encode_and_decode(request) == request


def test_array_round_trip():
    voxels = np.arange(15, dtype=np.int16).reshape(1, 3, 5)[:, ::-1]
    request, affine = encode_and_decode([requests.CacheVolumeRequest("CT", voxels), np.eye(4)])
    np.testing.assert_array_equal(request.voxels, voxels, strict=True)
    np.testing.assert_array_equal(affine, np.eye(4), strict=True)
    assert affine.flags.aligned


def test_unsupported_value_is_refused():
    with pytest.raises(TypeError, match="set cannot be sent"):
        encode_message(requests.LoadProtocolRequest([{"sigma": {1, 2}}]))
