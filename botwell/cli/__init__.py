"""Each command is one short function, which takes the parsed flags and returns the exit status."""
