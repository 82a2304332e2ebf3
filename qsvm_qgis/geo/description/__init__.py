"""What is known about a raster: from the file, and from its product's metadata and rules."""
