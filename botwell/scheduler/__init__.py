"""Makes a plan's calls: in what order, how fast, and within which budget."""
