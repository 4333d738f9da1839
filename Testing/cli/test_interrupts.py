import subprocess
import sys

from support import ROOT

# Ctrl-C comes while the main thread is in a call of many minutes, in which no handler can run.
PROGRAM = """
import hashlib, signal, threading
from radiomics_outcome.cli.interrupts import exit_on_interrupt

signal.signal(signal.SIGINT, signal.default_int_handler)
with exit_on_interrupt():
    threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)
"""


def test_interrupt_does_not_wait_for_compiled_code():
    process = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        cwd=ROOT / "RadiomicsOutcome",
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (process.returncode, process.stderr) == (130, "Stopped.\n")
