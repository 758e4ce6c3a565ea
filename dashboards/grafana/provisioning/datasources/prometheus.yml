apiVersion: 1
datasources:
  - name: Prometheus
    uid: thinsense
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      timeInterval: 2s  # the scrape interval
