"""The user's own standard: which pairs to ask about, and what the ratings say."""
