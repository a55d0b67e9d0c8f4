"""Taking one model from its searches to a verdict."""
