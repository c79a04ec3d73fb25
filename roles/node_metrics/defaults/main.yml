node_exporter_packages:
  Debian: [prometheus-node-exporter]
  RedHat: [node-exporter]

node_exporter_unit: prometheus-node-exporter
node_exporter_program: /usr/bin/prometheus-node-exporter
