"""Loading and saving models."""

from os import fspath
from pathlib import Path

from ..io.artifacts import model_files
from ..io.files import require_writable, write_files
from ..model.model import Model
from .arguments import FilePath


def load_model(source: FilePath) -> Model:
    """Load a model, and verify its checksum and its worked example.

    Args:
        source: A built-in name, a `.romodel` file, or the YAML file of a signature or a network.

    Raises:
        InputError: If the file is missing, damaged, edited or from a newer release.
    """
    return model_files.load_model(fspath(source))


def save_model(model: Model, output_path: FilePath) -> None:
    """Write `model` as one file, which the panel and the command line can load.

    Args:
        model: The `model` of a study's result, or a loaded model.
        output_path: The `.romodel` file. An existing file is replaced atomically.

    Raises:
        InputError: If the path is not writable, or the model's estimator has no ONNX export.
    """
    path = Path(output_path)
    model_files.require_model_suffix(path)
    require_writable(path)
    write_files({path: model_files.serialise_model(model)})
