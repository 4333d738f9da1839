"""Train the built-in models from the public data, and from phantoms. `make models` runs this."""

import argparse
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import radiomics_outcome
from radiomics_outcome.io.artifacts.model_files import serialise_model
from radiomics_outcome.io.files import write_files
from radiomics_outcome.model.model import Model
from radiomics_outcome.reporting.formatting import describe_validation

from ..segmenter.cohorts import DEFAULT_DATA_DIRECTORY
from . import head_neck, lung, nodules, oropharynx, simulated
from .common import Definition

_MODELS_DIRECTORY = Path(radiomics_outcome.__file__).parent / "presets" / "models"
# Each function takes the definition, the data directory and a directory for intermediate files.
TRAINERS: dict[str, Callable[[Definition, Path, Path], Model]] = {
    "lung-ct-survival": lung.train_contour_model,
    "lung-ct-box-survival": lung.train_box_model,
    "lung-nodule-malignancy": nodules.train_model,
    "head-neck-survival": head_neck.train_model,
    "oropharynx-survival": oropharynx.train_model,
    "simulated-head-neck": simulated.train_model,
}


def main() -> None:
    """Train the named models and overwrite their files in presets/models."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(TRAINERS))
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA_DIRECTORY)
    parser.add_argument("--cache", type=Path, help="keep the extracted features in this directory")
    arguments = parser.parse_args()
    for name in arguments.names or TRAINERS:
        with TemporaryDirectory() as temporary_directory:
            cache_directory = (arguments.cache or Path(temporary_directory)) / name
            cache_directory.mkdir(parents=True, exist_ok=True)
            model = TRAINERS[name](Definition.from_name(name), arguments.data, cache_directory)
        write_files({_MODELS_DIRECTORY / f"{name}.romodel": serialise_model(model)})
        for validation in model.validations:
            print(name, *describe_validation(model.metric, validation), sep="\n  ", flush=True)


if __name__ == "__main__":
    main()
