"""Writing a cohort's overview as a page."""

from pathlib import Path

from ...io.artifacts.report_files import REPORT_PAGE, write_report_files
from ...io.files import require_writable
from ...reporting.review_overview import ReviewOverview
from ..execution.runner import ExecutionOptions
from .overview import OverviewSources, build_overview


def run_review(
    sources: OverviewSources,
    report_directory: Path | None,
    options: ExecutionOptions,
    cache_anchor: Path | None = None,
) -> ReviewOverview:
    """Call `build_overview`, and write the page to `report_directory` unless it is None."""
    if report_directory:
        require_writable(report_directory / REPORT_PAGE)
    overview = build_overview(sources, options, cache_anchor)
    if report_directory:
        from ...reporting.review_page import render_review_page

        write_report_files(report_directory, render_review_page(overview), {})
    return overview
