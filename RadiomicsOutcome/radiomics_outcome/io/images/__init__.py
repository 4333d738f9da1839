"""Readers and writers of images and masks."""
