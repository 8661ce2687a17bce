"""A piece as written music. Times count `grid.DIVISIONS_PER_QUARTER` to a quarter note."""
