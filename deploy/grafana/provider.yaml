apiVersion: 1
providers:
  - {name: Posewire, type: file, options: {path: /etc/posewire/dashboards}}
