"""Tables and figures in, one HTML page out."""
