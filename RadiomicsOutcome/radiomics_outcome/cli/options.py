"""The options that commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..core.errors import InputError

if TYPE_CHECKING:
    from ..io.cases import CaseFiles

_CASE_PANEL = "One case"
_TABLE_PANEL = "Many patients"
_OUTCOME_PANEL = "Outcome"

Images = Annotated[
    list[str] | None,
    Option(
        "--image",
        metavar="ROLE=PATH",
        help="Such as CT=ct.nii.gz or CT_week2=week2.nii.gz.",
        rich_help_panel=_CASE_PANEL,
    ),
]
Regions = Annotated[
    list[str] | None,
    Option(
        "--region",
        metavar="NAME=PATH[#LABEL]",
        help="Such as GTVp=mask.nii.gz#1, GTVn=none for a patient with no nodes, or "
        "'shell=ring 5 mm around GTVp'.",
        rich_help_panel=_CASE_PANEL,
    ),
]
Registrations = Annotated[
    list[str] | None,
    Option(
        "--registration",
        metavar="NAME=PATH",
        help="An image's or time point's DICOM REG or ITK transform, or 'aligned'.",
        rich_help_panel=_CASE_PANEL,
    ),
]
Values = Annotated[
    list[str] | None,
    Option("--value", metavar="NAME=VALUE", help="Such as age=61.", rich_help_panel=_CASE_PANEL),
]
Cohort = Annotated[
    Path | None,
    Option(help="A table with id, image:CT, region:GTVp and so on.", rich_help_panel=_TABLE_PANEL),
]
Features = Annotated[Path | None, Option(help="A table of features.", rich_help_panel=_TABLE_PANEL)]
Clinical = Annotated[
    Path | None,
    Option(
        help="A table of outcomes and clinical values, such as book.xlsx#SHEET.",
        rich_help_panel=_TABLE_PANEL,
    ),
]
Columns = Annotated[
    Path | None,
    Option(
        help="A YAML file of renamed columns, days between dates, recoded levels and filters.",
        rich_help_panel=_TABLE_PANEL,
    ),
]
Rename = Annotated[
    list[str] | None,
    Option(metavar="NEW=OLD", help="Such as age=Age.at.diagnosis.", rich_help_panel=_TABLE_PANEL),
]
Filters = Annotated[
    list[str] | None,
    Option(
        "--filter",
        metavar="CONDITION",
        help="Keep only the rows that meet it, such as 'site == oropharynx'.",
        rich_help_panel=_TABLE_PANEL,
    ),
]
IdColumn = Annotated[
    str | None,
    Option("--id", help="The id column, if it is not the first.", rich_help_panel=_TABLE_PANEL),
]
Time = Annotated[
    str | None, Option(help="The column of follow-up times.", rich_help_panel=_OUTCOME_PANEL)
]
Event = Annotated[
    str | None,
    Option(help="The column that says if the event happened.", rich_help_panel=_OUTCOME_PANEL),
]
Label = Annotated[
    str | None, Option(help="The column of a binary outcome.", rich_help_panel=_OUTCOME_PANEL)
]
CensoringTime = Annotated[
    str | None,
    Option(
        metavar="COLUMN",
        help="The times of patients without the event, if --time holds only the events'.",
        rich_help_panel=_OUTCOME_PANEL,
    ),
]


def _make_value_option(flag: str, meaning: str) -> object:
    text = f"A value that means {meaning}; may be repeated."
    return Option(flag, metavar="VALUE", help=text, rich_help_panel=_OUTCOME_PANEL)


EventValues = Annotated[
    list[str] | None, _make_value_option("--event-value", "the event, unless 1, yes or true")
]
NoEventValues = Annotated[list[str] | None, _make_value_option("--no-event-value", "no event")]
MissingValues = Annotated[
    list[str] | None, _make_value_option("--missing-value", "an unknown outcome")
]
TimeUnit = Annotated[
    str | None,
    Option(help="days (the default), weeks, months or years.", rich_help_panel=_OUTCOME_PANEL),
]
Horizon = Annotated[
    float | None, Option(help="The time to give a probability for.", rich_help_panel=_OUTCOME_PANEL)
]
ModelName = Annotated[str, Option("--model", metavar="NAME|FILE", help="See the command 'list'.")]
TableProtocol = Annotated[
    list[str] | None,
    Option("--protocol", metavar="NAME|FILE", help="The features' protocol, if none is recorded."),
]
Engine = Annotated[str, Option(help="builtin, or pyradiomics where it is installed.")]
Jobs = Annotated[int | None, Option(min=1, help="Patients at once; by default, one for each core.")]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Send the patients to a Dask cluster, as tcp://HOST:PORT."),
]
Fresh = Annotated[bool, Option("--fresh", help="Discard the cached results of an earlier run.")]


def parse_pairs(option_name: str, arguments: list[str] | None) -> dict[str, str]:
    """Return the `NAME=VALUE` arguments of a repeatable option as a dictionary."""
    value_by_name: dict[str, str] = {}
    for text in arguments or ():
        name, separator, value = text.partition("=")
        if not separator or not name:
            raise InputError(
                f"{option_name} {text} has no name; write it as NAME={text.lstrip('=')}."
            )
        if name in value_by_name:
            raise InputError(f"{option_name} {name} is given twice; keep one.")
        value_by_name[name] = value
    return value_by_name


def parse_case_options(
    images: Images, regions: Regions, values: Values = None, registrations: Registrations = None
) -> "CaseFiles | None":
    """Return the case that `--image`, `--region` and the like describe, or None without them."""
    from ..io.cases import CaseFiles, derive_case_id

    if not (images or regions or values or registrations):
        return None
    image_paths = parse_pairs("--image", images)
    case_id = derive_case_id(next(iter(image_paths.values()), ""))
    return CaseFiles(
        case_id,
        image_paths,
        parse_pairs("--region", regions),
        parse_pairs("--value", values),
        registrations=parse_pairs("--registration", registrations),
    )
