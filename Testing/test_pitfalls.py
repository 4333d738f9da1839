"""pitfalls.md stays true when a test is renamed, moved or removed."""

import re
from pathlib import Path

TEST_DIRECTORY = Path(__file__).parent
ROWS = re.findall(
    r"^\| ([A-Z]?\d+) \|.*\|(.*)\|$", (TEST_DIRECTORY / "pitfalls.md").read_text("utf-8"), re.M
)


def test_every_pitfall_has_row():
    counts = {"": 40, "W": 4, "D": 17, "B": 9}
    expected = [f"{kind}{n + 1}" for kind, count in counts.items() for n in range(count)]
    assert [row for row, _ in ROWS] == expected


def test_named_tests_exist():
    for row, cell in ROWS:
        source = ""
        for reference in cell.split(","):
            file, name = reference.strip(" `").split("::")
            source = (TEST_DIRECTORY / file).read_text("utf-8") if file else source
            assert f"\ndef {name}(" in source, f"row {row} names {reference}"
