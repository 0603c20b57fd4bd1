"""Grouping stories that tell the same news."""
