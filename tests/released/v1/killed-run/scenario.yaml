format: 1
name: town
synthetic:
  nodes: 7
  mix:
    weather: 4.0
    air: 3.0
  periods: {}
start: '2025-03-03T00:00:00+01:00'
duration: 2d
history: 14d
seed: 0
speed: 20000.0
keep: weather-1, weather-2, air-1
faults:
- select: air-1
  type: dead
  start: 6h
  duration: 2h
lorawan:
  channels: 8
  duty_cycle: 1%
  capture: 6dB
  demodulators: 8
  loss: 128.95dB
  at: 1000m
  exponent: 2.32
  shadowing: 7.8dB
  margin: 10dB
qos: 1
model: peers
congestion: none
encoder: sentence-transformers/all-MiniLM-L6-v2
reference: true
