"""The state, logic and text of the panel, without Qt."""
