# `for` and the ranges are wall-clock time, whatever the run's speed.
groups:
  - name: thinsense
    rules:
      # A bound of your own, in the quantity's unit:
      # - {record: "thinsense:error_bound", expr: "1.0", labels: {quantity: temperature}}

      - alert: NodesSilent
        expr: thinsense_nodes_missing / thinsense_nodes_expected > 0.25
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.kind }} nodes that should report are silent"

      - alert: ErrorAboveBound
        expr: |
          thinsense_error_mae{method="model"} > on (quantity) group_left thinsense:error_bound
          or ignoring (method)
          (
            thinsense_error_mae{method="model"} > ignoring (method) 1.25 * thinsense_error_mae{method="calendar"}
            unless on (quantity) thinsense:error_bound
          )
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: 'Estimates of {{ $labels.quantity }} are off by {{ $value | printf "%.3g" }} on average'

      - alert: CoreLagging
        expr: thinsense_core_lag_steps >= 6
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The core is {{ $value }} steps behind"

      - alert: CoreDown
        expr: up{job="thinsense"} == 0
        for: 15m  # the first start trains the models before it listens
        labels: {severity: critical}
        annotations:
          summary: "The core does not answer"

      - alert: BrokerUnreachable
        expr: thinsense_broker_connected == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The core has lost its broker, or is refused by it"

      - alert: CoreStalled
        expr: thinsense_healthy == 0 and thinsense_broker_connected == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The core has lost its simulator, or is behind its broker"

      - alert: UplinksLost
        expr: |
          sum without (cause) (rate(thinsense_uplinks_lost_total[5m]))
          / (
            sum without (cause) (rate(thinsense_uplinks_lost_total[5m]))
            + sum without (kind) (rate(thinsense_uplinks_delivered_total[5m]))
          ) > 0.1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of uplinks never reach the core"

      - alert: BrokerDropsMessages
        expr: increase(thinsense_uplinks_lost_total{cause="broker"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Uplinks reached the broker but not the core"

      - alert: BatteriesLow
        expr: thinsense_batteries{state="low"} > 0
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} batteries are under 20 %"
