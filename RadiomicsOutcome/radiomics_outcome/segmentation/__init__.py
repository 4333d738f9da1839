"""Lesion contours from a box or a click. Methods take and return objects, and open no user file."""
