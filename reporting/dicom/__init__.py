"""What all result objects share: identity, headers and their place on the source images."""
