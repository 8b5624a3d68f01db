"""Stock and orders on the command line."""
