"""Writing, reading and querying stored sets."""
