"""One short function per command, joining the layers below. Each takes the parsed flags and gives the exit status."""
