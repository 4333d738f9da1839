"""Finding patients' images and masks in a directory."""
