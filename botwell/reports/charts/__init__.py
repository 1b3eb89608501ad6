"""The PNG charts."""
