"""The console's methods that measure or score one patient.

`images` is a volume node or a path, or a mapping of those by role. `regions` is one region, which
becomes GTVp, or a mapping of regions by name. docs/console.md lists the forms of a region.
"""

from collections.abc import Mapping, Sequence
from os import fspath
from typing import Any, TypedDict

import slicer

from radiomics_outcome.core.errors import InputError, format_list
from radiomics_outcome.core.progress import Progress
from radiomics_outcome.ipc.cases import SerialisedCase
from radiomics_outcome.ipc.registration import RegisterRequest
from radiomics_outcome.ipc.replies import FeaturesReply, RiskReply
from radiomics_outcome.ipc.requests import (
    AttentionRequest,
    ExtractRequest,
    FeatureMapRequest,
    LoadModelRequest,
    LoadProtocolRequest,
    PredictRequest,
)

from ..scene.cases import serialise_image, serialise_region
from ..scene.geometry import Node
from ..scene.registration import add_registration, require_untransformed
from ..scene.volumes import add_feature_map, declare_suv
from ..worker_client import WorkerClient
from .arguments import PathArgument, ProtocolArgument, serialise_protocol
from .connection import call_worker

Registrations = Mapping[str, PathArgument] | None


class AttentionMapResult(TypedDict):
    """An attention map's node, with each region's fraction of the attention and of the volume."""

    volume: Node
    shares: dict[str, float]
    volume_shares: dict[str, float]
    text: str


class PatientMethods:
    """Features, feature maps, predictions and attention maps of one patient."""

    def __init__(self, worker: WorkerClient) -> None:
        self._worker = worker

    def extract(
        self,
        images: Any,
        regions: Any,
        protocol: ProtocolArgument = "ct",
        engine: str = "builtin",
        registrations: Registrations = None,
    ) -> FeaturesReply:
        """Extract radiomic features.

        Args:
            images: One image, or images by role.
            regions: One region, or regions by name.
            protocol: A built-in name, a path or a dictionary, or a sequence of them.
            engine: `builtin` or `pyradiomics`.
            registrations: By image name or time point, a registration's path or `aligned`.

        Returns:
            `features` by column, None where `undefined` gives a reason; `warnings`; and the
            diagnostics of the `regions`.
        """
        case = self._serialise_case_for_protocol(images, regions, protocol, registrations)
        request = ExtractRequest(case, serialise_protocol(protocol), engine=engine)
        return call_worker(self._worker, request)

    def featureMap(
        self,
        images: Any,
        regions: Any,
        feature: str,
        protocol: ProtocolArgument = "ct",
        registrations: Registrations = None,
    ) -> Node:
        """Compute one feature in the neighbourhood of each voxel of a region.

        Args:
            images: One image, or images by role.
            regions: One region, or regions by name.
            feature: The feature's name, which must match one image and one region.
            protocol: A built-in name, a path or a dictionary, or a sequence of them.
            registrations: By image name or time point, a registration's path or `aligned`.

        Returns:
            A new volume node, NaN outside the region.
        """
        case = self._serialise_case_for_protocol(images, regions, protocol, registrations)
        request = FeatureMapRequest(case, feature, serialise_protocol(protocol))
        return add_feature_map(slicer.mrmlScene, **call_worker(self._worker, request))

    def predict(
        self,
        images: Any,
        regions: Any,
        model: PathArgument,
        values: Mapping[str, object] | None = None,
        engine: str = "builtin",
        protocol: ProtocolArgument | None = None,
        registrations: Registrations = None,
    ) -> RiskReply:
        """Score a patient with a model.

        Args:
            images: One image, or images by role.
            regions: One region, or regions by name.
            model: A built-in model's name, or a path.
            values: The model's clinical inputs by name; None is a missing value.
            engine: `builtin` or `pyradiomics`.
            protocol: The protocol of a model that does not carry its own.
            registrations: By image name or time point, a registration's path or `aligned`.

        Returns:
            The `score`, `group`, `percentile`, `probabilities`, their 95% confidence `intervals`,
            `contributions` and `warnings`, and the `features` that the model used.
        """
        if not isinstance(images, Mapping):
            roles = call_worker(self._worker, LoadModelRequest(fspath(model)))["images"]
            images = _assign_only_role(images, roles)
        case = self.serialise_case(images, regions, values or {}, registrations)
        request = PredictRequest(case, fspath(model), engine, serialise_protocol(protocol))
        return call_worker(self._worker, request)

    def attentionMap(
        self,
        images: Mapping[str, Any],
        regions: Any,
        model: PathArgument,
        progress: Progress | None = None,
    ) -> AttentionMapResult:
        """Compute the attention map (VarGrad) of a model's network.

        Args:
            images: Images by role.
            regions: One region, or regions by name.
            model: The path of a model with an image network.
            progress: Called with the completed and total step counts.

        Returns:
            A new `volume` node, and the `shares` and `volume_shares` of each region.
        """
        request = AttentionRequest(self.serialise_case(images, regions, {}), fspath(model))
        reply = call_worker(self._worker, request, progress)
        return {
            "volume": add_feature_map(slicer.mrmlScene, **reply["map"]),
            "shares": reply["shares"],
            "volume_shares": reply["volume_shares"],
            "text": reply["text"],
        }

    def registerImages(self, fixed: Node, moving: Node, path: PathArgument | None = None) -> Node:
        """Put a volume under the rigid transform that aligns it with another.

        Check the result in the slice views, then pass `aligned` for it in `registrations`.

        Args:
            fixed: The reference volume.
            moving: The volume to move. It must not have a parent transform.
            path: A DICOM REG or ITK transform file. By default, the images are registered.

        Returns:
            The new transform node. Put the contours that were drawn on `moving` under it too.
        """
        require_untransformed([moving, fixed] if path else [moving])
        images = [serialise_image(self._worker, node, verify=True) for node in (fixed, moving)]
        reply = call_worker(self._worker, RegisterRequest(images[0], images[1], fspath(path or "")))
        return add_registration(f"{moving.GetName()} registration", reply["matrix"], [moving])

    def declareSUV(self, volume: Node) -> None:
        """Record that a PET `volume` with no unit is in body-weight SUV."""
        declare_suv(volume)

    def _serialise_case_for_protocol(
        self, images: Any, regions: Any, protocol: ProtocolArgument, registrations: Registrations
    ) -> SerialisedCase:
        if not isinstance(images, Mapping):
            summary = call_worker(self._worker, LoadProtocolRequest(serialise_protocol(protocol)))
            images = _assign_only_role(images, summary["images"])
        return self.serialise_case(images, regions, {}, registrations)

    def serialise_case(
        self,
        images: Mapping[str, Any],
        regions: Any,
        values: Mapping[str, object],
        registrations: Registrations = None,
    ) -> SerialisedCase:
        """Convert the console's arguments to the case of a request, sending any new voxels."""
        named_regions = regions if isinstance(regions, Mapping) else {"GTVp": regions}
        return {
            "regions": {name: serialise_region(source) for name, source in named_regions.items()},
            "images": {
                role: serialise_image(self._worker, image, verify=True)
                for role, image in images.items()
            },
            "values": {name: "" if value is None else str(value) for name, value in values.items()},
            "registrations": {name: fspath(path) for name, path in (registrations or {}).items()},
        }


def _assign_only_role(image: Any, roles: Sequence[str]) -> dict[str, Any]:
    if len(roles) > 1:
        raise InputError(
            f"{format_list(roles)} are needed; pass the images by role, as in {{'CT': node}}."
        )
    return {roles[0] if roles else "image": image}
