"""The Python interpreter that runs the worker, and the installation of the worker's packages."""

import hashlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from secrets import token_hex

from radiomics_outcome.core.errors import InputError

_MODULE_DIRECTORY = Path(__file__).parent.parent
_REQUIREMENTS = _MODULE_DIRECTORY / "Resources" / "requirements.txt"
_CONSTRAINTS = _MODULE_DIRECTORY / "Resources" / "constraints.txt"
_RENAME_TIMEOUT_SECONDS = 120
NO_CONSOLE_WINDOW: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)


def _get_user_directory() -> Path:
    if configured_home := os.environ.get("RADIOMICS_OUTCOME_HOME"):
        # The path must be absolute, because the worker's working directory follows Slicer's.
        return Path(configured_home).absolute()
    data_directories = {
        "win32": os.environ.get("LOCALAPPDATA", "~/AppData/Local"),
        "darwin": "~/Library/Application Support",
    }
    parent = data_directories.get(sys.platform, os.environ.get("XDG_DATA_HOME") or "~/.local/share")
    return Path(parent).expanduser() / "RadiomicsOutcome"


@dataclass
class WorkerEnvironment:
    """Where the worker's interpreter and packages are.

    Attributes:
        home: The user's directory for packages, compiled kernels and the choice of interpreter.
        startup_variables: The environment from before Slicer started, for an external interpreter.
    """

    home: Path = field(default_factory=_get_user_directory)
    startup_variables: Mapping[str, str] = field(default_factory=lambda: os.environ)

    @property
    def interpreter(self) -> str:
        """The path of an external Python that has the packages, or empty for Slicer's own."""
        settings_path = self.home / "interpreter.txt"
        saved_path = settings_path.read_text("utf-8") if settings_path.exists() else ""
        return os.environ.get("RADIOMICS_OUTCOME_PYTHON") or saved_path

    def set_interpreter(self, path: str) -> None:
        """Save `path` as the worker's interpreter; an empty one selects Slicer's own."""
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / "interpreter.txt").write_text(path, "utf-8")

    @property
    def packages_directory(self) -> Path:
        """The directory of the packages, which differs for each set of pinned versions."""
        digest = hashlib.sha256(_REQUIREMENTS.read_bytes() + _CONSTRAINTS.read_bytes()).hexdigest()
        return self.home / f"packages-{sys.implementation.cache_tag}-{digest[:8]}"

    @property
    def is_ready(self) -> bool:
        """Whether an external interpreter is set or the packages are installed."""
        return bool(self.interpreter) or self.packages_directory.is_dir()

    def build_worker_command(self) -> tuple[list[str], dict[str, str]]:
        """Return the worker's command line and environment variables.

        Raises:
            InputError: If the environment is not ready.
        """
        if not self.is_ready:
            raise InputError(
                "RadiomicsOutcome's packages are not installed yet; press Install in its panel, "
                "or call RadiomicsOutcomeLogic().installPackages()."
            )
        script = str(_MODULE_DIRECTORY / "radiomics_outcome" / "worker" / "start.py")
        # Slicer's Python uses UTF-8, so an external one must too, for paths and for its log.
        defaults = {"NUMBA_CACHE_DIR": str(self.home / "compiled"), "PYTHONUTF8": "1"}
        if self.interpreter:
            return [self.interpreter, "-P", script], defaults | dict(self.startup_variables)
        command = [sys.executable, "-P", script, str(self.packages_directory)]
        # The packages are installed without bytecode, so the worker must be able to cache it.
        return command, defaults | dict(os.environ) | {"PYTHONDONTWRITEBYTECODE": ""}


class PackageInstallation:
    """A pip process in the background. The packages directory appears only once it is complete.

    Args:
        environment: Where to install.
        wheels: A directory of wheels to install from; None uses the network.
    """

    def __init__(self, environment: WorkerEnvironment, wheels: str | None = None) -> None:
        environment.home.mkdir(parents=True, exist_ok=True)
        self._target_directory = environment.packages_directory
        # Not mkdtemp: it excludes other users, and on Windows retries forever without permission.
        self._staging_directory = environment.home / f"installing-{token_hex(4)}"
        self._first_failure_time: float | None = None
        self._log_path = environment.home / "install.log"
        command = [
            *(sys.executable, "-m", "pip", "install", "--only-binary", ":all:", "--no-input"),
            # pip rejects --target if its configuration has `user = true`.
            "--no-user",
            # Python compiles the few modules that the worker imports, in a fraction of the time.
            "--no-compile",
            *("--target", str(self._staging_directory)),
            *("--disable-pip-version-check", "--no-warn-conflicts"),
            *("--requirement", str(_REQUIREMENTS), "--constraint", str(_CONSTRAINTS)),
        ]
        if wheels:
            command += ["--no-index", "--find-links", wheels]
        with self._log_path.open("wb") as log:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                creationflags=NO_CONSOLE_WINDOW,
            )

    @property
    def last_log_line(self) -> str:
        """The latest line of pip's output."""
        return self._log_path.read_text("utf-8", "replace").strip().rpartition("\n")[2].strip()

    def is_finished(self) -> bool:
        """Return whether the packages are installed, moving them into place once pip succeeds.

        Raises:
            InputError: If pip failed, or the staging directory stayed locked until the timeout.
        """
        if self._process.poll() is None:
            return False
        if self._process.returncode == 0 and not self._target_directory.exists():
            try:
                self._staging_directory.rename(self._target_directory)
            # Windows cannot rename a directory while a virus scanner reads its new files.
            except PermissionError:
                self._first_failure_time = self._first_failure_time or time.monotonic()
                if time.monotonic() < self._first_failure_time + _RENAME_TIMEOUT_SECONDS:
                    return False
                raise InputError(
                    f"Another program holds {self._staging_directory} open; close it, and install "
                    "again."
                ) from None
        shutil.rmtree(self._staging_directory, ignore_errors=True)
        if self._process.returncode:
            raise InputError(
                f"The packages could not be installed ({self.last_log_line}); check the network, "
                f"or install from a directory of wheels. The log is {self._log_path}."
            )
        return True
