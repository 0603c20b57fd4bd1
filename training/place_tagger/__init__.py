"""Training the place tagger."""
