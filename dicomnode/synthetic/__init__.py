"""Simulated studies as DICOM files, and the demonstration that sends one through a node."""
