"""User-supplied inputs to the SUV, for a PET whose DICOM headers lack them."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...core.cells import is_missing, parse_number
from ...core.errors import InputError, format_list

KEY_PREFIX = "suv:"
WEIGHT_KEY, DOSE_KEY = "suv:weight_kg", "suv:dose_mbq"
WEIGHT_RANGE_KG, DOSE_RANGE_MBQ = (2, 400), (2, 10_000)


@dataclass(frozen=True)
class PetOverrides:
    """The patient's weight and the injected activity. `None` selects the header's value."""

    weight_kg: float | None = None
    dose_mbq: float | None = None

    def __post_init__(self) -> None:
        for name, value, (low, high), unit in (
            ("weight", self.weight_kg, WEIGHT_RANGE_KG, "kg"),
            ("dose", self.dose_mbq, DOSE_RANGE_MBQ, "MBq"),
        ):
            if value is not None and not (isinstance(value, int | float) and low <= value <= high):
                raise InputError(
                    f"The supplied {name} is {value!r}; give a number of {unit} from {low} to {high:,}."
                )

    @classmethod
    def from_cells(cls, cells: Mapping[str, str]) -> "PetOverrides":
        """Parse the `suv:` entries among a case's clinical values.

        Args:
            cells: Text by key, `WEIGHT_KEY` or `DOSE_KEY`. A missing value supplies nothing.

        Returns:
            The validated values.
        """
        values = {}
        for key, cell in cells.items():
            if key not in (WEIGHT_KEY, DOSE_KEY):
                raise InputError(
                    f"{key} is no SUV input; use {format_list([WEIGHT_KEY, DOSE_KEY])}."
                )
            if not is_missing(cell):
                if (value := parse_number(cell)) is None:
                    raise InputError(f"{key} is '{cell}'; give a number without a unit.")
                values[key] = value
        return cls(values.get(WEIGHT_KEY), values.get(DOSE_KEY))


NO_OVERRIDES = PetOverrides()
