"""Timings beside the peers, and results on the papers' data. `make bench ONLY=name`."""
