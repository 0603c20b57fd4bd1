"""Folding posts into stories, and delivering them to webhooks."""
