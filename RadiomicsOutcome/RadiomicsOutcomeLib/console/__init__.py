"""The methods of Slicer's Python console, grouped by subject. `Logic` composes them."""
