"""Model files, presets, reports and cached results."""
