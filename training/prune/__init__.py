"""Pruning a bundle: fewer heads and neurons, trained until they give its answers again."""
