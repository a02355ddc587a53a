"""Arrays in, an Analysis out. Positions are patient LPS millimetres."""
