"""The situation report: what it holds, how it is laid out, and its formats."""
