# A synthetic city that plays an hour in two seconds until Ctrl-C.
synthetic:
  nodes: 300
  periods: {noise: 1h}
start: 2026-03-02T06:00
speed: 1800
keep: kind=air&50%, kind=weather&50%, kind=noise&40%, kind=traffic&40%, kind=loop&70%
retention: 7d
