"""The simulated devices: sensors, links, faults and their meters."""
