"""The case database: the only truth about what the node holds and what it still has to do."""
