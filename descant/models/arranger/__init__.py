"""The arranger: forms, chords and accompaniment from the style data in `models/data`."""
