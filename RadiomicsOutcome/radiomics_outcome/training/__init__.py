"""Cross-validation, tuning, baseline models, and building a stored model."""
