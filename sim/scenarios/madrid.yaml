# Madrid's open data: air, weather, traffic and noise. Give its folder with --data.
data: {}
start: 2023-03-01
duration: 7d
history: 730d
speed: 1800
