"""Scenarios, and the SimPy clock that plays them."""
