"""thinsense: simulate a city's sensor network, and learn which sensors it can do without."""
