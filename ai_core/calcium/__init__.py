"""The Agatston score of an unenhanced scan, with the arteries that the CCTA shows."""
