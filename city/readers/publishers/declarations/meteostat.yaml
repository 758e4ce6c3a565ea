format: 1
layouts:
  - source: https://dev.meteostat.net/bulk/hourly.html (and formats, for UTC and the units)
    header: [year, month, day, hour, temp, temp_source]
    file_timezone: UTC
    rename:
      year: year
      month: month
      day: day
      hour: hour
      temp: temperature (°C)
      rhum: humidity (%)
      prcp: precipitation (mm)
      wdir: wind_direction (°)
      wspd: wind_speed (km/h)

  - source: https://dev.meteostat.net/data/timeseries/daily
    header: [year, month, day, temp, temp_source]
    period: 1d
    rename:
      year: year
      month: month
      day: day
      temp: temperature (°C)
      rhum: humidity (%)
      prcp: precipitation (mm)
      wdir: wind_direction (°)
      wspd: wind_speed (km/h)
      tmin: temperature_min (°C)
      tmax: temperature_max (°C)

  - source: https://dev.meteostat.net/parameters (daily)
    header: [time, tmin, tmax, wspd, wpgt]
    time_column: time
    rename:
      temp: temperature (°C)
      rhum: humidity (%)
      prcp: precipitation (mm)
      wdir: wind_direction (°)
      wspd: wind_speed (km/h)
      tavg: temperature (°C)
      tmin: temperature_min (°C)
      tmax: temperature_max (°C)

  - source: https://dev.meteostat.net/parameters (daily, as the API names its dates)
    header: [date, tmin, tmax, wspd, wpgt]
    time_column: date
    rename:
      temp: temperature (°C)
      rhum: humidity (%)
      prcp: precipitation (mm)
      wdir: wind_direction (°)
      wspd: wind_speed (km/h)
      tavg: temperature (°C)
      tmin: temperature_min (°C)
      tmax: temperature_max (°C)

  - source: https://dev.meteostat.net/python/hourly.html (and formats, for UTC and the units)
    header: [time, temp, rhum, wspd, wpgt]
    time_column: time
    file_timezone: UTC
    rename:
      temp: temperature (°C)
      rhum: humidity (%)
      prcp: precipitation (mm)
      wdir: wind_direction (°)
      wspd: wind_speed (km/h)
