"""Write the repository's public URL into CMakeLists.txt and the Extensions Index entry.

The index reads CMakeLists.txt with regular expressions, so every URL in it must be a literal.
"""

import argparse
import json
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
_URL_PATTERN = r"https://github\.com/([\w.-]+/Slicer[\w.-]*?)(?:\.git)?/?"


def set_repository_url(url: str) -> None:
    """Set the home page, the image URLs and `scm_url`.

    Raises:
        ValueError: If `url` is not that of a GitHub repository whose name starts with Slicer.
    """
    if not (match := re.fullmatch(_URL_PATTERN, url)):
        raise ValueError(
            f"got {url!r}, but the index needs a repository name that starts with Slicer, "
            "as in https://github.com/OWNER/SlicerRadiomicsOutcome"
        )
    entry_path, cmake_path = ROOT / "Resources" / "RadiomicsOutcome.json", ROOT / "CMakeLists.txt"
    entry, cmake_source = json.loads(entry_path.read_bytes()), cmake_path.read_text("utf-8")
    home_page = f"https://github.com/{match[1]}"
    resources = f"https://raw.githubusercontent.com/{match[1]}/{entry['scm_revision']}/Resources"
    for name, value in {
        "HOMEPAGE": home_page,
        "ICONURL": f"{resources}/RadiomicsOutcome.png",
        "SCREENSHOTURLS": f"{resources}/Screenshots/overview.png",
    }.items():
        cmake_source = re.sub(rf'(?<=set\(EXTENSION_{name} ")[^"]*', value, cmake_source)
    entry["scm_url"] = f"{home_page}.git"
    # The index refuses an entry with Windows line endings.
    entry_path.write_text(json.dumps(entry, indent=2) + "\n", "utf-8", newline="\n")
    cmake_path.write_text(cmake_source, "utf-8", newline="\n")


def main() -> None:
    """Parse the command line and rewrite both files."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="such as https://github.com/OWNER/SlicerRadiomicsOutcome")
    try:
        set_repository_url(parser.parse_args().url)
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
