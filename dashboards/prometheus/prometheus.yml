global:
  # The demo plays an hour in two seconds.
  scrape_interval: 2s
  evaluation_interval: 2s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: thinsense
    static_configs:
      - targets: ["core:8350"]
