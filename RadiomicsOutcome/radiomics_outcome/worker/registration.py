"""The handler that registers one image to another."""

from pathlib import Path

from ..imaging.rigid_registration import register_rigidly
from ..io.registrations import load_registration
from ..ipc.registration import RegisterRequest, RegistrationReply
from .cases import CaseBuilder


def register_image(case_builder: CaseBuilder, request: RegisterRequest) -> RegistrationReply:
    """Estimate the rigid transform of the moving image, or read it from the request's file."""
    sources = {"fixed": request.fixed, "moving": request.moving}
    images = case_builder.build_case({"images": sources, "regions": {}}).images
    if request.path:
        matrix = load_registration(request.path, Path(), images, "moving", "fixed")
    else:
        matrix = register_rigidly(images["fixed"], images["moving"])
    return {"matrix": matrix}
