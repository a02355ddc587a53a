"""Scores findings against what readers said, or against the truth of simulated studies."""
