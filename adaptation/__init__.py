"""Learning during an event: its sample and labels, the quick fit, the gate, the store."""
