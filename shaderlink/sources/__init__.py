"""Files as a compile sees them."""
