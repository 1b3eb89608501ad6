"""The passages and tables that several reports share."""
