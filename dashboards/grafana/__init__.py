"""Grafana's dashboards as code. `python -m thinsense.dashboards.grafana FOLDER` writes their JSON."""
