"""What makes the trained files that toolreel ships."""
