format: 1
keep:
- air-1
- air-2
- weather-1
about:
  cost: 11,928 link bytes a day, 43.9% of every node on
  data: synthetic
  measured_from: '2025-02-28T05:00:00+01:00'
  mae:
    'no': 6.0
    no2: 6.86
    nox: 14.2
    o3: 5.07
    pm10: 5.08
    temperature: 0.445
    humidity: 1.8
    wind_speed: 0.224
    wind_direction: 24.2
    precipitation: 0.0339
