"""Writing of DICOM SEG, RTSTRUCT and TID 1500 reports, which carry the patient's identity.

These modules import highdicom, so the interfaces import them only when an export starts.
"""
