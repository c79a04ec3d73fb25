# Managed by slurmforge.
apiVersion: 1
providers:
  - name: slurmforge
    type: file
    options:
      path: /etc/grafana/slurmforge-dashboards
