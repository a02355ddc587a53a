"""Study in, result objects out: the same work for a folder and for the node."""
