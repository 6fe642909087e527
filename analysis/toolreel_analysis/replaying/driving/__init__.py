"""Making the recorded run happen again, through the application or through our own loop."""
