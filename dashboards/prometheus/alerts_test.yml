# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 10s

tests:
  - name: a kind that goes silent fires, and a few lost uplinks or a kind that is all retired do not
    interval: 10s
    input_series:
      - {series: 'thinsense_nodes_missing{kind="air"}', values: 0x6 5x12}
      - {series: 'thinsense_nodes_expected{kind="air"}', values: 10x18}
      - {series: 'thinsense_nodes_missing{kind="loop"}', values: 4x18}
      - {series: 'thinsense_nodes_expected{kind="loop"}', values: 80x18}
      - {series: 'thinsense_nodes_missing{kind="noise"}', values: 0x18}
      - {series: 'thinsense_nodes_expected{kind="noise"}', values: 0x18}
    alert_rule_test:
      - {eval_time: 80s, alertname: NodesSilent, exp_alerts: []}
      - eval_time: 2m
        alertname: NodesSilent
        exp_alerts:
          - exp_labels: {severity: warning, kind: air}
            exp_annotations: {summary: 50% of the air nodes that should report are silent}

  - name: with no bound of its own, a quantity is held to the calendar's error
    interval: 10s
    input_series:
      - {series: 'thinsense_error_mae{quantity="no2",method="model"}', values: 4x12 13x12}
      - {series: 'thinsense_error_mae{quantity="no2",method="calendar"}', values: 10x25}
    alert_rule_test:
      - {eval_time: 2m, alertname: ErrorAboveBound, exp_alerts: []}
      - eval_time: 4m
        alertname: ErrorAboveBound
        exp_alerts:
          - exp_labels: {severity: warning, quantity: no2}
            exp_annotations: {summary: Estimates of no2 are off by 13 on average}

  - name: a bound of its own takes the calendar's place, whether tighter or looser
    interval: 10s
    input_series:
      - {series: 'thinsense:error_bound{quantity="temperature"}', values: 1x12}
      - {series: 'thinsense_error_mae{quantity="temperature",method="model"}', values: 1.5x12}
      - {series: 'thinsense_error_mae{quantity="temperature",method="calendar"}', values: 3x12}
      - {series: 'thinsense:error_bound{quantity="no2"}', values: 20x12}
      - {series: 'thinsense_error_mae{quantity="no2",method="model"}', values: 13x12}
      - {series: 'thinsense_error_mae{quantity="no2",method="calendar"}', values: 5x12}
    alert_rule_test:
      - eval_time: 2m
        alertname: ErrorAboveBound
        exp_alerts:
          - exp_labels: {severity: warning, quantity: temperature, method: model}
            exp_annotations: {summary: Estimates of temperature are off by 1.5 on average}

  - name: a lasting lag fires, and a short one does not
    interval: 10s
    input_series:
      - {series: thinsense_core_lag_steps, values: 0 12 12 12 1x8 11x12}
    alert_rule_test:
      - {eval_time: 30s, alertname: CoreLagging, exp_alerts: []}
      - {eval_time: 2m, alertname: CoreLagging, exp_alerts: []}
      - eval_time: 4m
        alertname: CoreLagging
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The core is 11 steps behind}

  - name: a core that has gone fires, and one that is still training does not
    interval: 1m
    input_series:
      - {series: 'up{job="thinsense"}', values: 0x5 1x5 0x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: CoreDown, exp_alerts: []}
      - eval_time: 30m
        alertname: CoreDown
        exp_alerts:
          - exp_labels: {severity: critical, job: thinsense}
            exp_annotations: {summary: The core does not answer}

  - name: losing one uplink in five fires, and one in a hundred does not
    interval: 1m
    input_series:
      - {series: 'thinsense_uplinks_lost_total{cause="collision"}', values: 0+1x10 30+20x10}
      - {series: 'thinsense_uplinks_delivered_total{kind="air"}', values: 0+99x10 1070+80x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: UplinksLost, exp_alerts: []}
      - eval_time: 20m
        alertname: UplinksLost
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 20% of uplinks never reach the core}

  - name: one uplink lost in the broker fires, and those lost on the air do not
    interval: 1m
    input_series:
      - {series: 'thinsense_uplinks_lost_total{cause="collision"}', values: 0+5x10}
      - {series: 'thinsense_uplinks_lost_total{cause="broker"}', values: 0x6 1x3}
    alert_rule_test:
      - {eval_time: 6m, alertname: BrokerDropsMessages, exp_alerts: []}
      - eval_time: 8m
        alertname: BrokerDropsMessages
        exp_alerts:
          - exp_labels: {severity: critical, cause: broker}
            exp_annotations: {summary: Uplinks reached the broker but not the core}

  - name: low batteries fire, and full ones do not
    interval: 10s
    input_series:
      - {series: 'thinsense_batteries{state="all"}', values: 100x18}
      - {series: 'thinsense_batteries{state="low"}', values: 0x6 3x11}
    alert_rule_test:
      - {eval_time: 1m, alertname: BatteriesLow, exp_alerts: []}
      - eval_time: 2m
        alertname: BatteriesLow
        exp_alerts:
          - exp_labels: {severity: warning, state: low}
            exp_annotations: {summary: 3 batteries are under 20 %}

  - name: a lost broker fires, and a short break does not
    interval: 10s
    input_series:
      - {series: thinsense_broker_connected, values: 1 0 0 1x3 0x20}
      - {series: thinsense_healthy, values: 1 0 0 1x3 0x20}
    alert_rule_test:
      - {eval_time: 1m, alertname: BrokerUnreachable, exp_alerts: []}
      - {eval_time: 4m, alertname: CoreStalled, exp_alerts: []}
      - eval_time: 2m
        alertname: BrokerUnreachable
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The core has lost its broker, or is refused by it"}

  - name: a core that is connected but closes no step fires
    interval: 10s
    input_series:
      - {series: thinsense_broker_connected, values: 1x20}
      - {series: thinsense_healthy, values: 1x3 0x16}
    alert_rule_test:
      - eval_time: 3m
        alertname: CoreStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The core has lost its simulator, or is behind its broker"}
