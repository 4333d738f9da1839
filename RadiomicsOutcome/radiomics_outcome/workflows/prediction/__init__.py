"""Applying a model to cases, cohorts and tables."""
