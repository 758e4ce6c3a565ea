"""What a city measures: quantities, stations, recordings, their readers and the synthetic city."""
