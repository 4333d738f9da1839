"""Reviewing a cohort: its overview, recording decisions, and applying them to tables."""
