"""Simulated coronary CT angiography with known truth."""
