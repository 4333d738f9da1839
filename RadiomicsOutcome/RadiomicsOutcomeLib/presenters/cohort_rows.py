"""The Cohort tab's list: each patient's extraction status, findings and decision, as text."""

from dataclasses import dataclass

from radiomics_outcome.ipc.replies import CohortStatusReply, SerialisedDecision
from radiomics_outcome.ipc.review import SerialisedFindings

FAILED, REVIEW, WARNING, DONE, NOT_RUN = "Failed", "Review", "Warning", "Done", "Not run"
CHANGED = "Changed"
STATUS_ORDER = (FAILED, REVIEW, WARNING, DONE, NOT_RUN)


@dataclass(frozen=True)
class CohortRow:
    """One patient in the Cohort tab's list. `decision` is empty until there is one."""

    patient_id: str
    status: str
    message: str
    decision: str = ""


def describe_extraction(
    patient_id: str, remark: str, run_status: CohortStatusReply | None
) -> tuple[str, str]:
    """Return a patient's status and message from the last run, and from the scan's `remark`."""
    if run_status and patient_id in run_status["failed"]:
        error_message = run_status["failed"][patient_id]
        # The remark may already contain the same message, which is then shown once.
        other_remark = remark.replace(error_message.partition(": ")[2] or error_message, "")
        return FAILED, f"{error_message} {other_remark}".strip()
    if not run_status or patient_id not in run_status["warnings"]:
        return REVIEW if remark else NOT_RUN, remark
    warnings = run_status["warnings"][patient_id]
    return WARNING if warnings else DONE, " ".join([*warnings, remark]).strip()


def build_row(
    patient_id: str,
    extraction: tuple[str, str],
    findings: SerialisedFindings | None,
    decision: SerialisedDecision | None,
) -> CohortRow:
    """Combine the result of `describe_extraction` with the overview's findings and the decision."""
    status, message = extraction
    if findings and findings["is_suspicious"] and status in (WARNING, DONE):
        status = status if findings["kind"] == "warning" and status == WARNING else REVIEW
        message = " ".join(findings["texts"])
    if not decision:
        return CohortRow(patient_id, status, message)
    comment = decision["comment"] and f"[{decision['comment']}]"
    label = "" if decision["status"] == "unreviewed" else decision["status"].capitalize()
    return CohortRow(patient_id, status, f"{comment} {message}".strip(), label)
