"""Feature extraction from cases and cohorts."""
