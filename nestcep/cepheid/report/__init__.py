"""What is shown of a star and of a catalogue."""
