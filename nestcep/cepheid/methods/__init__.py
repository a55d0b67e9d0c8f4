"""The methods that give a distance with no evidence."""
