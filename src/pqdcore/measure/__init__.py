"""What the standards define by measurement."""
