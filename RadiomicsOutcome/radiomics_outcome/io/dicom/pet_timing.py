"""The interval from a PET's injection to the time that its values are decay-corrected to."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta, tzinfo
from math import expm1, log, log2

from pydicom import Dataset
from pydicom.valuerep import DA, TM

from .datasets import get_number, get_text
from .pet_frames import create_suv_error

# Private tags.
_GE_SCAN_TIME = 0x0009100D
_SIEMENS_CREATOR = 0x00710010
_SIEMENS_DECAY_TIME = 0x00711022
_DAY, _HOUR = timedelta(days=1), timedelta(hours=1)
_MAX_HALF_LIVES = 4
# Times agree if they differ by at most this fraction of a half-life, which is 0.7% of the SUV.
_AGREEMENT_FRACTION = 0.01
# A series may be created up to this fraction of a half-life before its first frame.
_PREPARATION_FRACTION = 0.1
# A dynamic scan starts before the injection: by one frame's duration, clipped to this range.
_MIN_LEAD_SECONDS, _MAX_LEAD_SECONDS = 120, 300
_PLACEHOLDER_DATE = date(2000, 1, 1)
_MIN_YEAR = 1800
_SERIES_SOURCE = "the series' time"
_FRAMES_SOURCE = "the start that the frames' times give"
_FACTOR_SOURCE = "the start that the decay factors give"
_NO_START_CAUSE = "its series time is not the start of the scan, and nothing else gives that"


def compute_decay_intervals(
    headers: Sequence[Dataset], tracer: Dataset, half_life: float
) -> tuple[list[float], str]:
    """Compute for how long the injected dose decays.

    Args:
        headers: One for each frame, with a `DecayCorrection` of `START` or `NONE`.
        tracer: The item of `RadiopharmaceuticalInformationSequence`.
        half_life: In seconds.

    Returns:
        For each frame, the seconds from the injection to its reference time, which are negative
        if the scan started first; and a description of the source of the reference time.
    """
    timeline = _PetTimeline(headers, tracer, half_life)
    if get_text(headers[0], "DecayCorrection") == "NONE":
        times, source = timeline.compute_mean_activity_times(), "each slice's own time"
    else:
        times, source = timeline.find_correction_times()
    intervals = [(time - timeline.injection_time).total_seconds() for time in times]
    if not -_HOUR.total_seconds() <= min(intervals) <= _MAX_HALF_LIVES * half_life:
        raise create_suv_error(
            f"the injection is after the scan, or over {_MAX_HALF_LIVES} half-lives before it"
        )
    return intervals, source


def _parse_date(text: str) -> date | None:
    """Anonymisers blank a date, or write an invalid one such as 00000000."""
    with suppress(ValueError):
        if (parsed := DA(text)) and parsed.year >= _MIN_YEAR:
            return date(parsed.year, parsed.month, parsed.day)
    return None


def _parse_date_and_time(date_text: str, time_text: str) -> datetime | None:
    time = TM(time_text)
    return datetime.combine(_parse_date(date_text) or _PLACEHOLDER_DATE, time) if time else None


def _parse_utc_offset(text: str) -> tzinfo | None:
    """Parse the offset at the end of a DT value, or a `TimezoneOffsetFromUTC`."""
    return datetime.strptime(text[-5:], "%z").tzinfo if text[-5:-4] in ("+", "-") else None


def _shift_to_day_before(time: datetime, deadline: datetime) -> datetime:
    """Shift `time` by whole days into the 24 hours that end at `deadline`."""
    return deadline - (deadline - time) % _DAY


def _shift_to_nearest_day(time: datetime, anchor: datetime) -> datetime:
    return _shift_to_day_before(time, anchor + _DAY / 2)


class _PetTimeline:
    """A series' times. Dates are often blanked or shifted, so only the time of day is trusted."""

    def __init__(self, headers: Sequence[Dataset], tracer: Dataset, half_life: float) -> None:
        self._headers, self._half_life = headers, half_life
        self._tolerance = timedelta(seconds=_AGREEMENT_FRACTION * half_life)
        self._is_ge = get_text(headers[0], "Manufacturer").upper().startswith("GE")
        zone_keys = ("TimezoneOffsetFromUTC", "AcquisitionDateTime", "DecayCorrectionDateTime")
        zones = (_parse_utc_offset(get_text(headers[0], key)) for key in zone_keys)
        self._zone = next(filter(None, zones), None)
        self._durations = [
            get_number(header, "ActualFrameDuration", 0) / 1000 for header in headers
        ]
        self._has_durations = all(duration > 0 for duration in self._durations)
        starts = [self._read_acquisition_time(header) for header in headers]
        self._acquisition_times = [_shift_to_nearest_day(start, starts[0]) for start in starts]
        self._first_acquisition_time = min(self._acquisition_times)
        self.injection_time = self._read_injection_time(tracer)

    def compute_mean_activity_times(self) -> list[datetime]:
        """Return the time in each frame at which a decaying source has its mean activity."""
        if not self._has_durations:
            raise create_suv_error("the duration of its frames is missing")
        rate = log(2) / self._half_life
        return [
            start + timedelta(seconds=log(rate * duration / -expm1(-rate * duration)) / rate)
            for start, duration in zip(self._acquisition_times, self._durations, strict=True)
        ]

    def find_correction_times(self) -> tuple[list[datetime], str]:
        """Return the time to which each frame is decay-corrected, and its source."""
        first_header = self._headers[0]
        if times := self._read_timestamps("DecayCorrectionDateTime"):
            return times, "the stated decay correction time"
        vendor_keys = "Manufacturer", _SIEMENS_CREATOR
        vendor = " ".join(get_text(first_header, key) for key in vendor_keys).upper()
        # An anonymiser that shifts the public times may leave a private one unchanged.
        if "SIEMENS" in vendor and (times := self._read_timestamps(_SIEMENS_DECAY_TIME)):
            scan_end = max(self._acquisition_times) + timedelta(seconds=max(self._durations))
            lower_bound = self.injection_time - timedelta(seconds=_MAX_LEAD_SECONDS)
            if lower_bound <= min(times) and max(times) <= scan_end + self._tolerance:
                return times, "Siemens' decay correction time"
        frame_starts, factor_start = self._compute_frame_starts(), self._compute_factor_start()
        ge_times = self._read_timestamps(_GE_SCAN_TIME) if self._is_ge else []
        if ge_times and self._is_plausible_start(ge_times[0], [*frame_starts, factor_start]):
            return ge_times, "GE's scan time"
        start, source = self._find_scan_start(frame_starts, factor_start)
        return [start] * len(self._headers), source

    def _find_scan_start(
        self, frame_starts: list[datetime | None], factor_start: datetime | None
    ) -> tuple[datetime, str]:
        series_time = self._read_series_time()
        if series_time and not self._is_plausible_start(series_time, [*frame_starts, factor_start]):
            series_time = None
        starts = [start for start in frame_starts if start]
        if series_time and self._agrees_with_any(series_time, [*starts, factor_start]):
            return series_time, _SERIES_SOURCE
        for start in starts:
            if self._agrees_with_any(start, [factor_start]):
                return start, _FRAMES_SOURCE
        if series_time:
            if factor_start and not starts and self._differs_widely(series_time, factor_start):
                raise create_suv_error(
                    "its series time and its decay factors disagree on when the scan started"
                )
            return self._resolve_unconfirmed_series_time(series_time, starts)
        # The series time is that of a later reconstruction, or was blanked.
        first_frame_starts = (
            start
            for start in starts
            if self._agrees_with_any(start, [self._first_acquisition_time])
        )
        if frame_start := frame_starts[0] or next(first_frame_starts, None):
            return frame_start, _FRAMES_SOURCE
        if factor_start:
            return factor_start, _FACTOR_SOURCE
        if self._has_reference_times and self._has_durations:
            raise create_suv_error("its slices disagree on when the scan started")
        raise create_suv_error(_NO_START_CAUSE)

    def _resolve_unconfirmed_series_time(
        self, series_time: datetime, frame_starts: list[datetime]
    ) -> tuple[datetime, str]:
        # Frame times that agree on no start have another origin, and contradict nothing.
        if not frame_starts:
            return series_time, _SERIES_SOURCE
        if not (self._has_durations or self._is_ge):
            # The offset of the reference time in the frame is unknown, so this is a lower bound.
            if frame_starts[0] - series_time > self._tolerance:
                raise create_suv_error(_NO_START_CAUSE)
            return series_time, _SERIES_SOURCE
        if self._differs_widely(series_time, frame_starts[0]):
            raise create_suv_error(
                "its series time and its frames' times disagree on when the scan started"
            )
        if self._agrees_with_any(series_time, [self._first_acquisition_time]):
            return series_time, _SERIES_SOURCE
        return frame_starts[0], _FRAMES_SOURCE

    def _agrees_with_any(self, time: datetime, others: Sequence[datetime | None]) -> bool:
        return any(other and abs(other - time) <= self._tolerance for other in others)

    def _differs_widely(self, time: datetime, other: datetime) -> bool:
        return abs((time - other).total_seconds()) > _PREPARATION_FRACTION * self._half_life

    def _is_plausible_start(self, time: datetime, evidence: Sequence[datetime | None]) -> bool:
        """A start over an hour before the first frame, as in a late window, needs evidence."""
        # Acquisition times are often truncated to whole seconds.
        lead = self._first_acquisition_time + timedelta(seconds=1) - time
        return lead >= timedelta() and (lead <= _HOUR or self._agrees_with_any(time, evidence))

    @property
    def _has_reference_times(self) -> bool:
        return all(get_text(header, "FrameReferenceTime") for header in self._headers)

    def _compute_frame_starts(self) -> list[datetime | None]:
        """The origin of `FrameReferenceTime` under each convention, the vendor's own first.

        GE counts to a frame's start, and others to its time of mean activity or its midpoint.
        """
        if not self._has_reference_times:
            return [None]
        offsets = [get_number(header, "FrameReferenceTime") / 1000 for header in self._headers]
        from_start = self._find_common_origin(self._acquisition_times, offsets)
        from_mean = from_midpoint = None
        if self._has_durations:
            from_mean = self._find_common_origin(self.compute_mean_activity_times(), offsets)
            from_midpoint = self._find_common_origin(
                self._acquisition_times,
                [
                    offset - duration / 2
                    for offset, duration in zip(offsets, self._durations, strict=True)
                ],
            )
        if self._is_ge:
            return [from_start, from_mean, from_midpoint]
        return [from_mean, from_midpoint, from_start]

    def _compute_factor_start(self) -> datetime | None:
        """The time that the applied `DecayFactor` corrects to. Some scanners always write 1."""
        factors = [get_number(header, "DecayFactor", 1) for header in self._headers]
        if not (self._has_durations and all(1 < factor < 1e6 for factor in factors)):
            return None
        offsets = [self._half_life * log2(factor) for factor in factors]
        return self._find_common_origin(self.compute_mean_activity_times(), offsets)

    def _find_common_origin(
        self, times: Sequence[datetime], offsets: Sequence[float]
    ) -> datetime | None:
        origins = sorted(
            time - timedelta(seconds=offset) for time, offset in zip(times, offsets, strict=True)
        )
        if (
            max(origins[-1] - origins[0], origins[0] - self._first_acquisition_time)
            > self._tolerance
        ):
            return None
        return origins[len(origins) // 2]

    def _parse_timestamp(self, text: str) -> datetime | None:
        """Parse a DT value that has at least minutes, into the series' time zone."""
        if not (len(text) >= 12 and text[:12].isdecimal()):
            return None
        zone = _parse_utc_offset(text)
        time = _parse_date_and_time(text[:8], text[8 : -5 if zone else None])
        if time and zone and self._zone:
            return time.replace(tzinfo=zone).astimezone(self._zone).replace(tzinfo=None)
        return time

    def _read_timestamps(self, key: str | int) -> list[datetime]:
        """One for each frame, on the day of the scan; or none if any is missing."""
        times = [self._parse_timestamp(get_text(header, key)) for header in self._headers]
        shifted_times = [
            _shift_to_nearest_day(time, self._first_acquisition_time) for time in times if time
        ]
        if not all(times):
            return []
        # A long-lived tracer may be corrected to its injection, days before the scan.
        if (
            times[0]
            and self._is_long_lived
            and self._agrees_with_any(times[0], [self.injection_time])
        ):
            return [time for time in times if time]
        return shifted_times

    def _read_series_time(self) -> datetime | None:
        texts = {
            (get_text(header, "SeriesDate"), get_text(header, "SeriesTime"))
            for header in self._headers
        }
        if len(texts) > 1:
            return None
        date_text, time_text = texts.pop()
        if not (time := _parse_date_and_time(date_text, time_text)):
            return None
        # Two valid dates show whether the series was reconstructed on a later day.
        has_dates = _parse_date(date_text) and _parse_date(self._get_scan_date(self._headers[0]))
        return time if has_dates else _shift_to_nearest_day(time, self._first_acquisition_time)

    def _get_scan_date(self, header: Dataset) -> str:
        if get_text(header, "AcquisitionTime") and _parse_date(
            text := get_text(header, "AcquisitionDate")
        ):
            return text
        return get_text(header, "AcquisitionDateTime")[:8]

    def _read_acquisition_time(self, header: Dataset) -> datetime:
        time = (
            _parse_date_and_time(self._get_scan_date(header), get_text(header, "AcquisitionTime"))
            or self._parse_timestamp(get_text(header, "AcquisitionDateTime"))
            or self._parse_timestamp(get_text(header, "DecayCorrectionDateTime"))
        )
        if time is None:
            raise create_suv_error("its acquisition time is missing")
        has_date = _parse_date(
            self._get_scan_date(header) or get_text(header, "DecayCorrectionDateTime")[:8]
        )
        if has_date or not self._is_long_lived:
            return time
        # The scan lies between the study's start and the series' creation.
        series_date = _parse_date(get_text(header, "SeriesDate"))
        if not series_date or series_date != _parse_date(get_text(header, "StudyDate")):
            raise create_suv_error("its tracer is long-lived and the date of the scan is missing")
        return datetime.combine(series_date, time.time())

    @property
    def _is_long_lived(self) -> bool:
        return _MAX_HALF_LIVES * self._half_life >= _DAY.total_seconds()

    def _read_injection_time(self, tracer: Dataset) -> datetime:
        timestamp_text = get_text(tracer, "RadiopharmaceuticalStartDateTime")
        timestamp = self._parse_timestamp(timestamp_text)
        clock_time = _parse_date_and_time("", get_text(tracer, "RadiopharmaceuticalStartTime"))
        if not (time := timestamp or clock_time):
            raise create_suv_error("the time of the injection is missing")
        if clock_time and abs(_shift_to_nearest_day(clock_time, time) - time) > timedelta(
            minutes=1
        ):
            raise create_suv_error("it gives two different times for the injection")
        lead_seconds = min(max(self._durations[0], _MIN_LEAD_SECONDS), _MAX_LEAD_SECONDS)
        deadline = self._first_acquisition_time + timedelta(seconds=lead_seconds)
        if not self._is_long_lived:
            return _shift_to_day_before(time, deadline)
        if not (timestamp and _parse_date(timestamp_text[:8])):
            raise create_suv_error(
                "its tracer is long-lived and the date of the injection is missing"
            )
        if time > deadline:
            raise create_suv_error("the injection is after the scan")
        return time
