"""One short function per command, joining the layers below."""
