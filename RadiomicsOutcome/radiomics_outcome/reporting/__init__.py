"""Reports, figures and all other formatting for people."""
