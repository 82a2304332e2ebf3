"""What the algorithms share: their base class, parameters, and reading and writing layers."""
