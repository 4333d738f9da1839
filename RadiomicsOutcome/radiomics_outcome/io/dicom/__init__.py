"""Reading of DICOM images, RTSTRUCT and SEG.

No message from this package quotes a patient identifier, or a file name that the user did not give.
"""
