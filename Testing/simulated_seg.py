"""Simulated DICOM SEG, in each transfer syntax that writers use for it."""

import struct
import zlib
from io import BytesIO
from itertools import groupby

import numpy as np
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

import simulated_dicom as dicom

DEFLATED_FRAMES = uid.UID("1.2.840.10008.1.2.8.1")


def create_seg(slices, segments, segmentation_type="BINARY", codes=None):
    """Return a SEG of the non-empty frames of `segments`, which maps labels to arrays.

    `codes` maps labels to the (value, meaning) of the property type, and of an anatomic region.
    """
    frames = [
        (number, index, plane)
        for number, voxels in enumerate(segments.values(), 1)
        for index, plane in enumerate(voxels)
        if plane.any()
    ]
    seg = dicom.create_instance(
        "SEG",
        {key: slices[0].get(key) for key in dicom.create_study_tags()},
        SegmentationType=segmentation_type,
        ReferencedSeriesSequence=[
            dicom.create_item(
                SeriesInstanceUID=slices[0].SeriesInstanceUID,
                ReferencedInstanceSequence=[
                    dicom.create_item(
                        ReferencedSOPClassUID=plane.SOPClassUID,
                        ReferencedSOPInstanceUID=plane.SOPInstanceUID,
                    )
                    for plane in slices
                ],
            )
        ],
    )
    pixels = np.array([plane for _, _, plane in frames], np.uint8)
    seg.set_pixel_data(pixels, "MONOCHROME2", 8)
    if segmentation_type == "BINARY":
        seg.BitsAllocated, seg.BitsStored, seg.HighBit = 1, 1, 0
        seg.PixelData = np.packbits(pixels, bitorder="little").tobytes()
    else:
        seg.MaximumFractionalValue = 255
    seg.SegmentSequence = []
    for number, label in enumerate(segments, 1):
        items = [
            [dicom.create_item(CodeValue=v, CodeMeaning=m)] for v, m in (codes or {}).get(label, ())
        ]
        keys = "SegmentedPropertyTypeCodeSequence", "AnatomicRegionSequence"
        tissue = [
            dicom.create_item(
                CodeValue="85756007", CodeMeaning="Tissue", CodingSchemeDesignator="SCT"
            )
        ]
        tags = {
            "SegmentAlgorithmType": "MANUAL",
            "SegmentedPropertyCategoryCodeSequence": tissue,
            keys[0]: tissue,
        } | dict(zip(keys, items))
        seg.SegmentSequence.append(
            dicom.create_item(SegmentNumber=number, SegmentLabel=label, **tags)
        )
    seg.ImageType, seg.LossyImageCompression = ["DERIVED", "PRIMARY"], "00"
    seg.DimensionIndexSequence = [
        dicom.create_item(DimensionIndexPointer=pointer, FunctionalGroupPointer=group)
        for pointer, group in (
            ("ReferencedSegmentNumber", "SegmentIdentificationSequence"),
            ("ImagePositionPatient", "PlanePositionSequence"),
        )
    ]
    measures = dicom.create_item(
        PixelSpacing=slices[0].PixelSpacing, SliceThickness=slices[0].SliceThickness
    )
    orientation = dicom.create_item(ImageOrientationPatient=slices[0].ImageOrientationPatient)
    seg.SharedFunctionalGroupsSequence = [
        dicom.create_item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])
    ]
    seg.PerFrameFunctionalGroupsSequence = [
        dicom.create_item(
            FrameContentSequence=[dicom.create_item(DimensionIndexValues=[number, index + 1])],
            PlanePositionSequence=[
                dicom.create_item(ImagePositionPatient=slices[index].ImagePositionPatient)
            ],
            SegmentIdentificationSequence=[dicom.create_item(ReferencedSegmentNumber=number)],
        )
        for number, index, _ in frames
    ]
    return seg


def _pack_bits(frame):
    return np.packbits(frame, bitorder="little").tobytes()


def _encode_rle(content):
    segment = bytearray()
    for value, group in groupby(content):
        count = len(list(group))
        for length in [128] * (count // 128) + [count % 128] * bool(count % 128):
            segment += bytes([(257 - length) % 256, value])
    return struct.pack("<16I", 1, 64, *[0] * 14) + segment


def _encode_jpeg_2000(frame):
    stream = BytesIO()
    Image.fromarray(frame).save(stream, "JPEG2000", no_jp2=True)
    return stream.getvalue()


# Each encodes one frame of zeros and ones.
BINARY_ENCODERS = {
    "RLE of bytes": (uid.RLELossless, lambda frame: _encode_rle(frame.tobytes())),
    "RLE of bits": (uid.RLELossless, lambda frame: _encode_rle(_pack_bits(frame))),
    "JPEG 2000": (uid.JPEG2000Lossless, _encode_jpeg_2000),
    "deflated frames": (DEFLATED_FRAMES, lambda frame: zlib.compress(_pack_bits(frame), wbits=-15)),
}


def compress_binary_seg(seg, encoding):
    """Replace the pixel data of `seg` by frames from one of `BINARY_ENCODERS`."""
    syntax, encode_frame = BINARY_ENCODERS[encoding]
    seg.PixelData = encapsulate([encode_frame(frame) for frame in seg.pixel_array])
    seg["PixelData"].VR, seg["PixelData"].is_undefined_length = "OB", True
    seg.file_meta.TransferSyntaxUID = syntax


def save_seg(seg, path):
    """Write `seg`, also in a transfer syntax that pydicom does not list."""
    seg.preamble = bytes(128)
    seg.file_meta.MediaStorageSOPClassUID = seg.SOPClassUID
    seg.file_meta.MediaStorageSOPInstanceUID = seg.SOPInstanceUID
    seg.save_as(path, implicit_vr=False, little_endian=True, force_encoding=True)
