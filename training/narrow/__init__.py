"""Distilling a bundle into a narrow network that is several times as fast."""
