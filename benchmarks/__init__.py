"""Descant's speed, against peers and through every interface: `make benchmark`."""
