"""Places in a text, and where they are on the map."""
