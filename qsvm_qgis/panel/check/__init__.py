"""Check the map: labelling random points, and the accuracy that they give."""
