"""What is known of a raster: from the file, from its product's documents and specification."""
