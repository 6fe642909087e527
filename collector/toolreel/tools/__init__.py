"""Tools and their contracts."""
