"""Talks to the servers and libraries that run models."""
