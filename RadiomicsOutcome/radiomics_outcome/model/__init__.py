"""The stored model, and inference. It imports neither scikit-learn nor torch."""
