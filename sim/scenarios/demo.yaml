# A synthetic city that plays an hour in two seconds until Ctrl-C.
synthetic:
  nodes: 300
  periods: {noise: 1h}
start: 2026-03-02T06:00
speed: 1800
keep: {budget: 50%, each_kind: true}
retention: 7d
lorawan:
  gateways: 3
devices:
  - {select: "kind=traffic, kind=noise, kind=weather", link: lorawan, supply: solar}
  - {select: kind=traffic, supply: battery}
  - {select: "loop-*1", link: {type: nbiot, loss: 25%}}
