"""Outcomes, and statistics of scores against them."""
