"""Readers and writers of users' files."""

import locale
import sys

# SimpleITK hands Windows its paths as UTF-8, which are otherwise read in the system's code page.
if sys.platform == "win32":
    locale.setlocale(locale.LC_CTYPE, "en-US.UTF-8")
