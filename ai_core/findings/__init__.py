"""What an analysis says, and the clinical rules behind it."""
