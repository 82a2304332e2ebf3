"""What the tests share: the data that they make, and a fake of D-Wave's service."""
