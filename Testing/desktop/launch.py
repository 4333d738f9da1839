"""Starts desktop Slicer with a temporary profile directory, and on Linux on a virtual screen."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

TEST_DIRECTORY = Path(__file__).parent.parent
SLICER = os.environ.get("SLICER_EXECUTABLE") or shutil.which("Slicer")
SCREENSHOT_DIRECTORY = TEST_DIRECTORY.parent / "build" / "screenshots"
# It includes pip's download of the worker's packages, which can take 700 s.
TIMEOUT_SECONDS = 1500
_XVFB_COMMAND = ("xvfb-run", "--auto-servernum", "--server-args=-screen 0 1366x768x24")


def run_in_slicer(function, profile, *options, **variables):
    """Call a function inside Slicer, and return Slicer's output.

    Args:
        function: Its dotted name, importable from Testing or Testing/desktop.
        profile: The directory for Slicer's settings, the script and the log.
        options: Slicer's command-line options.
        variables: Additional environment variables.
    """
    module_name, _, function_name = function.rpartition(".")
    script_path = profile / "script.py"
    script_path.write_text(f"""
import faulthandler, sys, traceback, qt, slicer
faulthandler.enable(2)
sys.path += {[str(TEST_DIRECTORY), str(TEST_DIRECTORY / "desktop")]!r}
def main():
    exit_code = 1
    try:
        __import__({module_name!r}, fromlist=["*"]).{function_name}()
        exit_code = 0
    except BaseException:
        traceback.print_exc()
    slicer.util.exit(exit_code)
qt.QTimer.singleShot(0, main)
""")
    command = [
        *(_XVFB_COMMAND if sys.platform == "linux" else ()),
        *(SLICER, "--no-splash", "--disable-settings", *options),
        *("--python-script", str(script_path)),
    ]
    log_path = profile / f"{function_name}.log"
    exit_code = _run_process_group(command, _build_environment(profile) | variables, log_path)
    output = log_path.read_text("utf-8", "replace")
    assert exit_code == 0, output[-3000:]
    return output


def _build_environment(profile):
    environment = {
        key: value for key, value in os.environ.items() if not key.startswith("RADIOMICS_OUTCOME")
    }
    return environment | {
        "TMPDIR": str(profile),
        "PROFILE": str(profile),
        "SCREENSHOTS": str(SCREENSHOT_DIRECTORY),
        "RADIOMICS_OUTCOME_HOME": str(profile / "home"),
        "OUTSIDE_PYTHON": sys.executable,
        # Slicer otherwise lowers its priority to nice 19, so scenarios time out on a busy machine.
        "SLICER_BACKGROUND_THREAD_PRIORITY": "0",
        "XDG_CONFIG_HOME": str(profile / "config"),
        "XDG_DATA_HOME": str(profile / "data"),
        "XDG_CACHE_HOME": str(profile / "cache"),
    }


def _run_process_group(command, environment, log_path):
    """Return the exit code. Killing only xvfb-run on a timeout would leave Slicer running."""
    with log_path.open("wb") as log:
        process = subprocess.Popen(
            command, env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        return process.wait(TIMEOUT_SECONDS)
    finally:
        if process.poll() is None:
            if sys.platform == "win32":
                subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)])
            else:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
