"""Scores findings against the truth of simulated studies."""
