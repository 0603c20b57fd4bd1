"""Connectors that stream a provider's live posts."""
