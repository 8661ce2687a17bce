"""One function for each operation: it edits, checks the notes, and says what it measured."""
