"""The patients of a job: one case, a cohort or a feature table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ...core.errors import InputError
from ...core.parameters import format_parameter
from ...features.protocol import Protocol
from ...io.cases import CaseFiles, parse_cohort_table
from ...io.files import require_writable
from ...io.tables.derived_columns import ColumnRules, load_column_rules
from ...io.tables.feature_tables import FeatureTable, get_notes_path
from ...io.tables.review_records import ReviewRecord
from ...io.tables.table import Table
from ..review.tables import apply_reviews, describe_review, ignore_reviews
from ..study.table_rules import apply_table_rules
from ..study.tables import StudyTables, read_study_tables


@dataclass(frozen=True)
class PatientSource:
    """Exactly one of `case`, `cohort` and `features`. Tables are read once, on first use.

    Attributes:
        case: One patient's images, regions and clinical values.
        cohort: A table of image and region paths.
        features: A feature table.
        clinical: A table of outcomes and clinical values, joined to `cohort` or `features` by id.
        id_column: The id column, if it is not the first.
        columns: A YAML file of derived columns.
        patient_column: The column that says which rows are one patient; by default it is detected.
        rename: A column's heading in its file, by its new name.
        filters: Conditions that every row must meet, such as `site == oropharynx`.
        ignore_review: Use the original contours and every patient of a reviewed cohort.
    """

    case: CaseFiles | None = None
    cohort: Path | FeatureTable | None = None
    features: Path | FeatureTable | None = None
    clinical: Path | Table | None = None
    id_column: str | None = None
    columns: Path | None = None
    patient_column: str | None = None
    rename: Mapping[str, str] = field(default_factory=dict)
    filters: Sequence[str] = ()
    ignore_review: bool = False

    def __post_init__(self) -> None:
        cohort, features = format_parameter("cohort"), format_parameter("features")
        values = format_parameter("values")
        if self.clinical and not (self.features or self.cohort):
            raise InputError(
                f"{format_parameter('clinical')} goes with {features} or {cohort}; give a table "
                f"that stands alone as {features}, and one case's values with {values}."
            )
        if sum(source is not None for source in (self.case, self.cohort, self.features)) != 1:
            raise InputError(
                f"Name the patients in one way: a {cohort} file or, where they are accepted, a "
                f"{features} table or a case ({format_parameter('images')} and "
                f"{format_parameter('regions')})."
            )
        if self.case and (self.columns or self.rename or self.filters):
            name = format_parameter(
                "columns" if self.columns else "rename" if self.rename else "filters"
            )
            raise InputError(f"{name} goes with a table; give one case's values with {values}.")

    @property
    def input_paths(self) -> list[Path]:
        """The files that an output must not replace."""
        sources = (self.cohort, self.features, self.clinical, self.columns)
        paths = [source for source in sources if isinstance(source, Path)]
        if isinstance(self.features, Path):
            paths.append(get_notes_path(self.features))
        return [*paths, *self.case.paths] if self.case else paths

    @property
    def warnings(self) -> list[str]:
        """How the tables were interpreted, for the user to check."""
        return [] if self.case else self._tables.warnings

    @property
    def review_records(self) -> Sequence[ReviewRecord]:
        """The state of the review when the tables were read."""
        return () if self.case else self._tables.review_records

    @property
    def review_summaries(self) -> list[str]:
        """A sentence for each review that has a decision."""
        return list(filter(None, map(describe_review, self.review_records)))

    def load_tables(self, protocol: Protocol | None = None) -> StudyTables:
        """Return the joined tables, with `protocol` if the feature table records none."""
        tables = self._tables
        return replace(tables, protocol=tables.protocol or protocol) if self.features else tables

    def list_cases(self) -> list[CaseFiles]:
        """Return the single case, or a case for each row of the cohort."""
        return self._cases

    @cached_property
    def _tables(self) -> StudyTables:
        rules = load_column_rules(self.columns) if self.columns else ColumnRules()
        rename = rules.rename | {name: [heading] for name, heading in self.rename.items()}
        rules = rules.model_copy(
            update={"rename": rename, "filter": [*rules.filter, *self.filters]}
        )
        main_table = self.features or self.cohort
        assert main_table
        tables = read_study_tables(main_table, self.clinical, self.id_column, None)
        tables = replace(tables, patient_column=self.patient_column)
        if self.ignore_review:
            tables = ignore_reviews(tables)
        else:
            tables = apply_reviews(tables, has_features=self.cohort is None)
        return apply_table_rules(tables, rules)

    @cached_property
    def _cases(self) -> list[CaseFiles]:
        return [self.case] if self.case else parse_cohort_table(self.load_tables().joined_table)


def require_writable_outputs(
    output_paths: Iterable[Path], patients: PatientSource, *other_inputs: object
) -> None:
    """Refuse, before any computation, an output that is not writable or is also an input.

    Args:
        output_paths: The files to be written.
        patients: Its files are inputs.
        other_inputs: Models, protocols and so on. Those that are not paths or names are ignored.
    """
    other_paths = [Path(source) for source in other_inputs if isinstance(source, str | Path)]
    for path in output_paths:
        require_writable(path, [*patients.input_paths, *other_paths])
