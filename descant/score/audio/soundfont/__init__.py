"""Soundfonts: locating, downloading, decoding and subsetting them."""
