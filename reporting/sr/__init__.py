"""The structured reports."""
