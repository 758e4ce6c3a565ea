# A large city behind LoRaWAN gateways, with a fifth of each kind of node retired. --nodes sizes it.
synthetic:
  nodes: 10000
  mix: {loop: 50, traffic: 30, air: 10, weather: 8, noise: 2}
start: 2026-03-02
duration: 1d
history: 14d
keep: kind=loop&80%, kind=traffic&80%, kind=air&80%, kind=weather&80%, kind=noise&80%
devices:
  - link: lorawan
