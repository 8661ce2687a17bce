"""The page and the command line. Neither holds any music logic."""
