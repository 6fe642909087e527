"""A small shop, its support agents and two weeks of tickets, played by a scripted model."""
