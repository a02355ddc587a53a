"""Training the networks and exporting a bundle."""
