"""PET values as body-weight SUV, after QIBA's pseudo-code and the manual of Vácha et al. (2026).

An input that is implausible, or missing from the headers and not supplied by the user, is refused.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydicom import Dataset

from ...core.errors import InputError
from ...core.parameters import format_parameter
from .datasets import get_number, get_text
from .pet_frames import create_suv_error, lacks_attenuation_correction, list_pet_frames
from .pet_overrides import DOSE_KEY, NO_OVERRIDES, WEIGHT_KEY, WEIGHT_RANGE_KG, PetOverrides
from .pet_timing import compute_decay_intervals

_PHILIPS_SUV_SCALE, _PHILIPS_ACTIVITY_SCALE = 0x70531000, 0x70531009
# These attributes, and those of the injection, must be equal in every slice.
_SERIES_KEYWORDS = (
    *("Units", "SUVType", "DecayCorrection", "CorrectedImage"),
    *("PatientWeight", "PatientSize", "PatientSex"),
)
_INJECTION_KEYWORDS = (
    *("RadionuclideTotalDose", "RadionuclideHalfLife"),
    *("RadiopharmaceuticalStartTime", "RadiopharmaceuticalStartDateTime"),
)


@dataclass(frozen=True)
class SuvConversion:
    """Converts rescaled values to SUV.

    Attributes:
        factors: For each file, one factor per frame.
        description: The inputs to the conversion, without dates.
    """

    factors: dict[str, list[float]]
    description: str

    def get_factor(self, file: str, frame: int) -> float:
        """Return the factor of the frame with index `frame` in `file`."""
        return self.factors[file][frame]


def compute_suv_conversion(
    headers: Mapping[str, Dataset], overrides: PetOverrides = NO_OVERRIDES
) -> SuvConversion:
    """Compute the conversion of a PET series to body-weight SUV.

    Args:
        headers: The header of each file of the series.
        overrides: A weight or dose that replaces the headers' own.

    Returns:
        The factors, and a description that marks each supplied input.
    """
    frames = {file: list_pet_frames(header) for file, header in headers.items()}
    slices = [frame.header for file_frames in frames.values() for frame in file_frames]
    for key in _SERIES_KEYWORDS:
        is_supplied = key == "PatientWeight" and overrides.weight_kg
        if not is_supplied and len({get_text(header, key) for header in slices}) > 1:
            raise create_suv_error(f"its slices disagree on {key}")
    if any(map(lacks_attenuation_correction, slices)):
        raise InputError("The PET is not corrected for attenuation; choose the corrected series.")
    factors, description = _compute_factors(slices, overrides)
    factor_iterator = iter(factors)
    return SuvConversion(
        {file: [next(factor_iterator) * frame.scale for frame in frames[file]] for file in frames},
        description,
    )


def _compute_factors(slices: Sequence[Dataset], overrides: PetOverrides) -> tuple[list[float], str]:
    """Return the factor of each slice, and the description of the conversion."""
    first_header, units = slices[0], get_text(slices[0], "Units")
    if units == "BQML":
        factors, inputs = _compute_activity_factors(slices, overrides)
        return factors, f"SUV from Bq/ml: {inputs}."
    if units in ("GML", "CM2ML"):
        factor, description = _compute_suv_type_factor(first_header, units, overrides)
        return [factor] * len(slices), description
    if units == "CNTS" and "PHILIPS" in get_text(first_header, "Manufacturer").upper():
        scales = [get_number(header, _PHILIPS_SUV_SCALE, 0) for header in slices]
        if min(scales) > 0 and get_text(first_header, "SUVType") in ("", "BW"):
            description = f"SUV from counts, by the scanner's own factor of {scales[0]:g}."
            return scales, description + _describe_unused(overrides)
        if min(scales := [get_number(header, _PHILIPS_ACTIVITY_SCALE, 0) for header in slices]) > 0:
            factors, inputs = _compute_activity_factors(slices, overrides)
            description = f"SUV from counts of {scales[0]:g} Bq/ml each: {inputs}."
            return [factor * scale for factor, scale in zip(factors, scales)], description
    raise create_suv_error(
        f"its unit is {units}, with no calibration" if units else "it states no unit"
    )


def _describe_unused(overrides: PetOverrides) -> str:
    return "" if overrides == NO_OVERRIDES else " The supplied weight or dose is not used."


def _describe_supplied(header: Dataset, key: str) -> str:
    header_value = get_number(header, key, 0)
    return f" (supplied; the header has {f'{header_value:g}' if header_value else 'none'})"


def _format_remedy(key: str) -> str:
    return (
        f"supply it ({key} in the cohort file or in {format_parameter('values')}, or under Images "
        "in the panel)"
    )


def _get_weight(header: Dataset, overrides: PetOverrides) -> tuple[float, str]:
    """Return the weight in kg, and its description."""
    if kilograms := overrides.weight_kg:
        return kilograms, f"{kilograms:g} kg{_describe_supplied(header, 'PatientWeight')}"
    header_weight = get_number(header, "PatientWeight", 0)
    # A PatientWeight of 1000 or more is in grams.
    kilograms = header_weight / 1000 if header_weight >= 1000 else header_weight
    if not WEIGHT_RANGE_KG[0] <= kilograms <= WEIGHT_RANGE_KG[1]:
        raise create_suv_error(
            f"the patient's weight is {header_weight or 'missing'}", _format_remedy(WEIGHT_KEY)
        )
    return kilograms, f"{kilograms:g} kg"


def _compute_suv_type_factor(
    header: Dataset, units: str, overrides: PetOverrides
) -> tuple[float, str]:
    """Return the factor from the stored SUVType to body-weight SUV, and its description."""
    suv_type = get_text(header, "SUVType") or ("BSA" if units == "CM2ML" else "BW")
    if (suv_type == "BSA") != (units == "CM2ML"):
        raise create_suv_error(f"its unit {units} contradicts its SUV type {suv_type}")
    if suv_type == "BW":
        return 1, "Stored as body-weight SUV, and not converted again." + _describe_unused(
            overrides
        )
    weight_kg, weight_text = _get_weight(header, overrides)
    height_cm = 100 * get_number(header, "PatientSize", 0)
    if not 40 <= height_cm <= 260:
        raise create_suv_error(
            f"it is in SUV {suv_type} and the patient's height is missing or not in metres"
        )
    description = f"SUV from SUV {suv_type}: {weight_text}, {height_cm:g} cm"
    if suv_type == "BSA":
        surface_area_m2 = 0.007184 * height_cm**0.725 * weight_kg**0.425
        return weight_kg / (10 * surface_area_m2), f"{description}."
    ratio_squared = (weight_kg / height_cm) ** 2
    bmi = weight_kg / (height_cm / 100) ** 2
    masses = {
        "LBM": (1.1 * weight_kg - 120 * ratio_squared, 1.07 * weight_kg - 148 * ratio_squared),
        "LBMJAMES128": (
            1.1 * weight_kg - 128 * ratio_squared,
            1.07 * weight_kg - 148 * ratio_squared,
        ),
        "LBMJANMA": (9270 * weight_kg / (6680 + 216 * bmi), 9270 * weight_kg / (8780 + 244 * bmi)),
        "IBW": (48 + 1.06 * (height_cm - 152), 45.5 + 0.91 * (height_cm - 152)),
    }
    if suv_type not in masses:
        raise create_suv_error(f"its SUV type {suv_type} is not known")
    male_mass, female_mass = masses[suv_type]
    mass = {"M": male_mass, "F": female_mass, "O": (male_mass + female_mass) / 2}.get(
        get_text(header, "PatientSex"), 0
    )
    if mass <= 0:
        raise create_suv_error(
            f"it is in SUV {suv_type} and the patient's sex is missing, or gives no mass"
        )
    return weight_kg / mass, f"{description}, a reference mass of {mass:.1f} kg."


def _compute_activity_factors(
    slices: Sequence[Dataset], overrides: PetOverrides
) -> tuple[list[float], str]:
    """Return the factor from Bq/ml to SUV of each slice, and a description of the inputs."""
    first_header = slices[0]
    tracer = _get_tracer(slices)
    weight_kg, weight_text = _get_weight(first_header, overrides)
    becquerels, dose_text = _get_dose(first_header, tracer, overrides)
    decay_correction, corrections = (
        get_text(first_header, "DecayCorrection"),
        get_text(first_header, "CorrectedImage"),
    )
    if decay_correction and corrections and ("DECY" in corrections) == (decay_correction == "NONE"):
        raise create_suv_error(
            "its DecayCorrection and CorrectedImage disagree on whether decay is corrected"
        )
    base_factor = 1000 * weight_kg / becquerels
    inputs = f"{weight_text}, {dose_text}"
    if decay_correction == "ADMIN":
        return [base_factor] * len(slices), f"{inputs}, already corrected to the injection"
    if not (half_life := get_number(tracer, "RadionuclideHalfLife", 0)) > 0:
        raise create_suv_error("the tracer's half-life is missing")
    if decay_correction not in ("START", "NONE"):
        raise create_suv_error("it does not say how it is corrected for decay")
    intervals, source = compute_decay_intervals(slices, tracer, half_life)
    inputs += (
        f", half-life {half_life / 60:.1f} min, "
        f"{round(min(intervals) / 60, 1) + 0:.1f} min from the injection to {source}"
    )
    return [base_factor * 2 ** (interval / half_life) for interval in intervals], inputs


def _get_tracer(slices: Sequence[Dataset]) -> Dataset:
    tracers: list[Dataset] = []
    for header in slices:
        if len(injections := header.get("RadiopharmaceuticalInformationSequence") or []) != 1:
            raise create_suv_error(f"it records {len(injections) or 'no'} injections")
        tracers.append(injections[0])
    for key in _INJECTION_KEYWORDS:
        if len({get_text(tracer, key) for tracer in tracers}) > 1:
            raise create_suv_error(f"its slices disagree on {key}")
    return tracers[0]


def _get_dose(header: Dataset, tracer: Dataset, overrides: PetOverrides) -> tuple[float, str]:
    """Return the dose in Bq, and its description."""
    if megabecquerels := overrides.dose_mbq:
        source = _describe_supplied(tracer, "RadionuclideTotalDose")
        return megabecquerels * 1e6, f"{megabecquerels:.1f} MBq{source}"
    header_dose = get_number(tracer, "RadionuclideTotalDose", 0)
    # Enhanced PET defines the unit as MBq. In a classic header, a value up to 30 may be mCi.
    min_megabecquerels = 2 if "DecayCorrected" in header else 30
    becquerels = header_dose * 1e6 if min_megabecquerels < header_dose <= 5000 else header_dose
    if not 2e6 <= becquerels <= 1e10:
        cause = f"{header_dose:g}, in no evident unit" if header_dose else "missing"
        raise create_suv_error(f"the dose is {cause}", _format_remedy(DOSE_KEY))
    return becquerels, f"{becquerels / 1e6:.1f} MBq"
