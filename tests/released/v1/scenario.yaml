name: town
synthetic: {nodes: 7, mix: {weather: 4, air: 3}}
start: 2025-03-03
duration: 2d
history: 14d
keep: weather-1, weather-2, air-1
faults:
  - {select: air-1, start: 6h, duration: 2h}
model: peers
congestion: none
