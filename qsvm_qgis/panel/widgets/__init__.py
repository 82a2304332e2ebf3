"""What the panel looks like."""
