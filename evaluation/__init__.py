"""The official TREC-IS metrics, run files and reports. No torch."""
