node_exporter_unit: prometheus-node-exporter
node_exporter_program: /usr/bin/prometheus-node-exporter
