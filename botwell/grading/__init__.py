"""Letter grades, and how a reply is read."""
