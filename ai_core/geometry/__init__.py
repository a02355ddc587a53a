"""Volumes, curves and straightened reformats."""
