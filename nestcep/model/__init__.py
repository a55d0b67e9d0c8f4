"""What a user defines, and how the samplers see it."""
