"""CrisisMatch (Zou, Caragea, Zhou and Caragea, 2023): learning from a few labels and many posts."""
