"""The protocol of a scene that was saved by release 0.2.0 or earlier."""

from radiomics_outcome.ipc.replies import ProtocolDocument

# The built-in protocols whose definition has changed since then.
_CHANGED_PROTOCOLS = (
    *("ct", "pet", "mr", "ibsi-full"),
    *("aerts-2014", "garau-2020", "huynh-2023", "liu-2021", "liu-2021-peri"),
)


def pin_version_1(source: str | ProtocolDocument) -> str | ProtocolDocument:
    """Return a protocol source that gives the values that `source` gave in release 0.2.0.

    Args:
        source: A built-in protocol's name, an edited protocol's document, or a path. A file is not
            part of the scene, so its path is returned unchanged.
    """
    if isinstance(source, dict):
        return {"collapsedTexture": "compute"} | source
    if source not in _CHANGED_PROTOCOLS:
        return source
    overrides = {"collapsedTexture": "compute", "setting": {"removeSpecks": False}}
    return {"name": source, "extends": source} | overrides
