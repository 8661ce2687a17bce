"""For each operation, random arguments and the postcondition that an independent reader checks."""
