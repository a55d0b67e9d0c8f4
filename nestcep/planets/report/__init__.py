"""What is shown of a system."""
