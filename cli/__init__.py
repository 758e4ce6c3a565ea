"""The commands. They wire the other parts together, and hold no logic of their own."""
