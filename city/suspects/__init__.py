"""Suspect readings: those of dead or stuck sensors, and error codes. See docs/data.md."""
