"""Random operations on real and generated pieces, checked with an independent MIDI reader."""
