"""Running a job on many patients."""
