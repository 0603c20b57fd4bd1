"""The Faust agents and their metrics."""
