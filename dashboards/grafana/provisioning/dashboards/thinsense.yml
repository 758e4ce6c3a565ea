apiVersion: 1
providers:
  - name: thinsense
    type: file
    options:
      path: /etc/grafana/dashboards
