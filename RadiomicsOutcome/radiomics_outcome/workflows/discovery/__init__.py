"""Discovery of patients in a directory, to write a cohort file or to import one patient."""
