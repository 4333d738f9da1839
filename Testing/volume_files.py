"""Generators of NIfTI, NRRD and MetaImage files with unusual headers or corrupt data."""

import gzip
import struct
import zlib

import nibabel
import numpy as np
import SimpleITK as sitk


def save_nifti(path, voxels, sform=None, qform=None, sform_code=2):
    """`voxels` and the matrices are in nibabel's (i, j, k) order and RAS."""
    image = nibabel.Nifti1Image(voxels, None)
    if sform is not None:
        image.header["pixdim"][1:4] = np.linalg.norm(sform[:3, :3], axis=0)
        image.header.set_sform(sform, sform_code)
    if qform is not None:
        image.header.set_qform(qform, 1)
    image.to_filename(path)
    return path


def set_vox_offset(path, offset):
    content = bytearray(path.read_bytes())
    struct.pack_into("<f", content, 108, offset)
    path.write_bytes(content)


def save_compressed(path, corrupt=False):
    """Write a 512 kB volume and return its voxels. `corrupt` flips one bit of one voxel.

    The stream is made of stored deflate blocks, so only its checksum reveals the corruption.
    """
    voxels = np.random.default_rng(0).integers(-200, 200, (64, 64, 64), np.int16)
    sitk.WriteImage(sitk.GetImageFromArray(voxels), path, useCompression=True)
    data_suffix = {".nhdr": ".raw.gz", ".mhd": ".zraw"}.get(path.suffix)
    data_path = path.with_suffix(data_suffix) if data_suffix else path
    content, header = data_path.read_bytes(), b""
    if separator := {".nrrd": b"\n\n", ".mha": b"ElementDataFile = LOCAL\n"}.get(path.suffix):
        header, content = content.split(separator, 1)
        header += separator
    codec = zlib if path.suffix in (".mha", ".mhd") else gzip
    stream = bytearray(codec.compress(codec.decompress(content), 0))
    stream[1000] ^= 0x40 * corrupt
    old_size, new_size = (b"CompressedDataSize = %d" % len(data) for data in (content, stream))
    data_path.write_bytes(header.replace(old_size, new_size) + stream)
    if path.suffix == ".mhd":
        path.write_bytes(path.read_bytes().replace(old_size, new_size))
    return voxels
