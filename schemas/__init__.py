"""Records, ontology, topic names and settings: the public contract."""
