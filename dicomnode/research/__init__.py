"""Evaluation on whole simulated studies."""
