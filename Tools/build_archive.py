"""Pack the extension for the Extensions Manager's "Install from file". No Slicer build is needed."""

import argparse
import re
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
NAME = "RadiomicsOutcome"
MODULE_DIRECTORY = ROOT / NAME


def list_module_files() -> list[Path]:
    """Return the module's files, without hidden files and bytecode."""
    directories = (
        MODULE_DIRECTORY / name for name in ("Resources", f"{NAME}Lib", "radiomics_outcome")
    )
    paths = (
        path for directory in directories for path in directory.rglob("[!.]*") if path.is_file()
    )
    return [
        MODULE_DIRECTORY / f"{NAME}.py",
        *sorted(path for path in paths if "__pycache__" not in path.parts),
    ]


def build_description() -> str:
    """Return the .s4ext text, from the EXTENSION_ settings in CMakeLists.txt."""
    text = (ROOT / "CMakeLists.txt").read_text("utf-8")
    settings = dict(re.findall(r'set\(EXTENSION_(\w+) "([^$"]+)"\)', text))
    return "".join(
        f"{key.lower()} {value}\n" for key, value in (settings | {"enabled": "1"}).items()
    )


def build_archive(output_path: Path, slicer_version: str, macos_revision: str | None) -> None:
    """Write the ZIP archive, in the macOS bundle layout if `macos_revision` is given."""
    archive_root = NAME
    if macos_revision:
        archive_root += f"/Slicer.app/Contents/Extensions-{macos_revision}/{NAME}"
    output_path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(output_path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.mkdir(NAME)
        archive.writestr(
            f"{archive_root}/share/Slicer-{slicer_version}/{NAME}.s4ext", build_description()
        )
        for notice in ("LICENSE", "NOTICE"):
            archive.write(ROOT / notice, f"{archive_root}/{notice}")
        for path in list_module_files():
            relative_path = path.relative_to(MODULE_DIRECTORY).as_posix()
            archive.write(
                path,
                f"{archive_root}/lib/Slicer-{slicer_version}/qt-scripted-modules/{relative_path}",
            )


def main() -> None:
    """Parse the command line and write the archive."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("dist") / f"{NAME}.zip")
    parser.add_argument("--slicer-version", default="5.12")
    parser.add_argument(
        "--macos-revision", help="slicer.app.revision; needed on macOS, and only there"
    )
    arguments = parser.parse_args()
    build_archive(arguments.out, arguments.slicer_version, arguments.macos_revision)
    print(f"Wrote {arguments.out}")


if __name__ == "__main__":
    main()
