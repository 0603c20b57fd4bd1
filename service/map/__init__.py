"""What the console's map shows: clusters of pins, over outlines and the names of towns."""
