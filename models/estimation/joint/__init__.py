"""The joint model, which estimates any channel from whichever others are live.

docs/estimation.md explains the method. A reading passes through these modules in turn:

- `levels` takes the city's level out of it, and `../scales` standardises it to a value called `z`.
- `tiles` gives it a place among neighbouring stations, and `context` adds the city's anomalies.
- `gaussian` works out what the other stations imply at each place, and `filters` add the past.
- `monitoring` and `faults` flag a live reading that contradicts them.
- `drift` and `memory` average its errors.
- `corrector` turns the estimate and the `features` of its situation into a value with a band.
- For `fill`, the same is done backwards in time, and `smoother` joins the two.

`tracker` does this slot by slot, `group` for a group's channels, and `estimator` for the city.
`training` fits each tile with `fitting`, `shrunk_calendar` and `dynamics`. It trains both networks
on the samples of `outages`, which hides readings in `patterns`.

A constant that gives no reason for its value is a tuning choice. They were made on the periods
that the benchmarks score with `--tuning`.
"""
