"""What can be learnt: classes, or a measured value."""
