apiVersion: 1
providers:
  - name: rollrank
    type: file
    options:
      path: /etc/dashboards
