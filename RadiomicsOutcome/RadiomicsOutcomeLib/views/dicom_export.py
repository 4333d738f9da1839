"""The Export section's DICOM menu."""

from functools import partial

from ..presenters import dicom_export
from ..presenters.session import Session
from .widgets import Widget, add_action, ask_for_directory, ask_for_file, create_menu_button

_FILE_NAMES = {"seg": "regions.seg.dcm", "rtstruct": "regions.rtstruct.dcm", "sr": "report.dcm"}


class DicomExportMenu:
    """A button whose menu writes the patient's regions or results as DICOM."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.button = create_menu_button(
            "exportDicom",
            "Regions or results for a PACS or a planning system. These files identify the patient.",
            self._populate_menu,
        )
        self.button.text = "DICOM"

    def _populate_menu(self, menu: Widget) -> None:
        roles = dicom_export.list_dicom_roles(self._session)
        if not roles:
            menu.addAction("The image did not come from DICOM.").enabled = False
            menu.addAction("Load its original series to export to it.").enabled = False
            return
        menu.addAction("These files carry the patient's identity.").enabled = False
        for role in roles:
            for dicom_format in ("seg", "rtstruct"):
                text = f"Regions on {role} as {dicom_format.upper()}…"
                add_action(menu, text, partial(self._export, dicom_format, role))
        add_action(menu, "Features and risk as SR…", partial(self._export, "sr", None))

    def _export(self, dicom_format: str, series: str | None) -> None:
        directory = ""
        if dicom_export.needs_directory(self._session, series):
            directory = ask_for_directory(self.button, "Locate this patient's DICOM directory")
            if not directory:
                return
        title = "Save with the patient's name and ID"
        if path := ask_for_file(self.button, title, "DICOM (*.dcm)", _FILE_NAMES[dicom_format]):
            self._session.queue_command(
                dicom_export.export_dicom(self._session, path, dicom_format, series, directory)
            )
