"""The protocol editor's form."""

import pytest

from radiomics_outcome.ipc.requests import ProtocolDocumentRequest
from RadiomicsOutcomeLib.presenters import protocol_form
from support import make_protocol


@pytest.mark.parametrize("name", ["ct", "pet", "huynh-2023", "aerts-2014", "liu-2021", "ibsi-full"])
def test_form_round_trip(worker, name):
    document = worker.call(ProtocolDocumentRequest([name]))
    for index, part in enumerate(document["parts"]):
        edited = protocol_form.apply_form(document, index, protocol_form.read_form(part))
        actual, expected = make_protocol(edited).parts[index], make_protocol(name).parts[index]
        assert (actual.setting, actual.features) == (expected.setting, expected.features)


def test_form_edit_preserves_other_settings():
    setting = {"force2D": True, "resampledPixelSpacing": [0.9765625, 0.9765625], "sigma": [1, 3]}
    before = make_protocol({"imageType": {"Original": {"binWidth": 5}, "LoG": {}}}, **setting)
    form = protocol_form.read_form(before.document["parts"][0])
    assert form.bin_size == "5"
    form.bin_size, form.sigmas = "10", "1 3 5"
    (after,) = make_protocol(protocol_form.apply_form(before.document, 0, form)).parts
    assert after.features.keys() > before.parts[0].features.keys()
    assert after.setting.resampled_pixel_spacing == setting["resampledPixelSpacing"]
    assert after.filters[0].settings.bin_width == 10


def test_added_filter_uses_fixed_bin_count():
    document = make_protocol("ct").document
    form = protocol_form.read_form(document["parts"][0])
    form.image_types.append("LoG")
    (part,) = make_protocol(protocol_form.apply_form(document, 0, form)).parts
    assert [image_filter.settings.bin_count for image_filter in part.filters] == [None, 32, 32]
