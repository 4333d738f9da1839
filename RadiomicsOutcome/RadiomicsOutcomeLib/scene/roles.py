"""Classification of volume nodes as masks or scans, and inference of a scan's role."""

import re

import slicer

from radiomics_outcome.core.structure_names import infer_image_role, is_dose_name

from .geometry import Node
from .volumes import get_volume_unit, is_feature_map

ROLES = ("CT", "PET", "MR", "DOSE")
_ROLE_BY_MODALITY = {"CT": "CT", "PT": "PET", "MR": "MR", "RTDOSE": "DOSE"}
_ROLE_BY_UNIT = {"SUV": "PET", "HU": "CT", "Gy": "DOSE"}
_MASK_WORDS = {"mask", "label", "labels", "seg", "gtv", "gtvp", "gtvn", "roi"}


def _split_name(volume: Node) -> set[str]:
    """Return the lower-case words of the node's name. "CTImage" has two."""
    name = re.sub(r"(?<=[A-Z]{2})(?=[A-Z][a-z])", " ", volume.GetName() or "")
    return set(re.split(r"[\W_]+", name.lower()))


def is_mask(volume: Node) -> bool:
    """Return whether `volume` is a label map, or a mask that was loaded as a scalar volume."""
    image_data = volume.GetImageData()
    if not image_data or image_data.GetNumberOfScalarComponents() > 1:
        return False
    if volume.IsA("vtkMRMLLabelMapVolumeNode"):
        return True
    minimum, maximum = image_data.GetScalarRange()
    return bool(
        minimum == 0 and (maximum == 1 or (maximum <= 255 and _split_name(volume) & _MASK_WORDS))
    )


def is_scan(volume: Node) -> bool:
    """Return whether `volume` has image data and is neither a mask nor a feature map."""
    return bool(volume.GetImageData()) and not (is_feature_map(volume) or is_mask(volume))


def get_recorded_role(volume: Node) -> str | None:
    """Return the role that the DICOM modality or the unit of `volume` implies, if any.

    A modality that corresponds to none of `ROLES` is returned unchanged.
    """
    hierarchy = slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(volume.GetScene())
    item_id = hierarchy.GetItemByDataNode(volume) if hierarchy else 0
    if modality := item_id and hierarchy.GetItemAttribute(item_id, "DICOM.Modality"):
        return str(_ROLE_BY_MODALITY.get(modality, modality))
    return _ROLE_BY_UNIT.get(get_volume_unit(volume))


def infer_role(volume: Node) -> str | None:
    """Return the role of a scan, or None if it cannot be inferred.

    The evidence is, in order: the recorded role, the node's name, and a minimum that is air in HU.
    """
    if not is_scan(volume):
        return None
    if role := get_recorded_role(volume):
        return role if role in ROLES else None
    is_like_ct = -4000 < volume.GetImageData().GetScalarRange()[0] < -900
    if is_dose_name(volume.GetName() or "") and not is_like_ct:
        return "DOSE"
    roles_in_name = set(map(infer_image_role, _split_name(volume))) - {None}
    if len(roles_in_name) == 1:
        return roles_in_name.pop()
    return "CT" if is_like_ct else None
