"""Images and regions in physical coordinates, with resampling and filters."""
