"""The Setup section: install the worker's packages, with consent, or select another Python."""

from html import escape

import qt

from radiomics_outcome.core.errors import InputError

from ..environment import PackageInstallation
from ..presenters import commands, formatting
from ..presenters.session import Session
from .widgets import ask_for_file, create_button, create_rich_label, create_row, create_section


class SetupSection:
    """The state of the worker's environment, and the buttons that change it."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._environment = session.worker.environment
        self._installation: PackageInstallation | None = None
        self._error_message = ""
        self.widget, layout = create_section("Setup")
        self.widget.collapsed = self._environment.is_ready
        self._status_label = create_rich_label("setupText")
        self._progress_bar = qt.QProgressBar()
        self._progress_bar.setRange(0, 0)
        install_button = create_button(
            "install", "Install", "Download the packages from PyPI.", self._install_packages
        )
        offline_button = create_button(
            "installOffline",
            "Install from a directory…",
            "Install from wheels, without network access.",
            self._install_from_directory,
        )
        self._install_row = create_row(install_button, offline_button)
        self._interpreter_button = create_button(
            "choosePython",
            "",
            "A Python 3.11 or 3.12 with RadiomicsOutcome's packages.",
            self._toggle_interpreter,
        )
        layout.addWidget(self._status_label)
        layout.addWidget(self._progress_bar)
        layout.addWidget(self._install_row)
        layout.addWidget(self._interpreter_button)

    @property
    def is_installing(self) -> bool:
        """Whether an installation is in progress. `refresh` detects its end."""
        return self._installation is not None

    def _install_packages(self, wheel_directory: str | None = None) -> None:
        try:
            self._installation = PackageInstallation(self._environment, wheel_directory)
            self._error_message = ""
        except OSError as error:
            self._error_message = f"{error.strerror}: {error.filename}."
        self._session.on_wake()

    def _install_from_directory(self) -> None:
        title = "Select the directory of wheels"
        if directory := qt.QFileDialog.getExistingDirectory(self.widget, title):
            self._install_packages(directory)

    def _toggle_interpreter(self) -> None:
        """Ask for another Python, or return to Slicer's if another is in use."""
        path = ""
        if not self._environment.interpreter:
            path = ask_for_file(self.widget, "Choose a Python", "Programs (*)")
        self._environment.set_interpreter(path)
        self._restart_worker()

    def _restart_worker(self) -> None:
        self._session.restart_worker()
        if self._environment.is_ready:
            self._session.queue_command(commands.compile_kernels(self._session, wait=True))

    def refresh(self) -> None:
        """Poll the installation, if there is one, and update the widgets."""
        try:
            if self._installation and self._installation.is_finished():
                self._installation = None
                self.widget.collapsed = True
                self._restart_worker()
        except InputError as error:
            self._installation = None
            self._error_message = str(error)
        lines = self._format_status_lines()
        if self._error_message:
            lines.append(formatting.format_warning(self._error_message))
        self._status_label.text = formatting.format_paragraphs(lines)
        self._progress_bar.visible = self.is_installing
        self._install_row.visible = not (self.is_installing or self._environment.is_ready)
        self._interpreter_button.visible = not self.is_installing
        self._interpreter_button.text = (
            "Use Slicer's Python" if self._environment.interpreter else "Use another Python…"
        )

    def _format_status_lines(self) -> list[str]:
        environment = self._environment
        if self._installation:
            return [
                "Installing in the background. You can continue working.",
                f"<small>{escape(self._installation.last_log_line[:70])}</small>",
            ]
        if environment.is_ready:
            location = environment.interpreter or str(environment.packages_directory)
            return [f"The worker process uses {escape(location)}."]
        return [
            "RadiomicsOutcome needs some open-source Python packages (numba, scikit-learn and "
            "others): a one-time download of about 250 MB.",
            f"They are installed in {escape(str(environment.home))}. Slicer's own packages are not "
            "modified, and no patient data ever leaves this computer.",
        ]
