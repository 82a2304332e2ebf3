"""The fill around an image that its file does not declare as nodata."""
