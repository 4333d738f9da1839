"""Training and validating models on a cohort."""
