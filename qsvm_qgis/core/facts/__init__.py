"""What can be known about a band: the parts of its name, its unit, its time and its role."""
