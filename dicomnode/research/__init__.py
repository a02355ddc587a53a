"""The studies that training and evaluation run on: simulated ones, a folder with its reads, and reviewed cases."""
