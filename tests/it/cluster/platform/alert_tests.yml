# For `promtool test rules`. Each fault has a healthy twin that must raise nothing.
rule_files: [/etc/prometheus/slurmforge/rules/cluster.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'slurm_controller_up{controller="a", instance="a"}', values: 1x90 }
      - { series: 'slurm_controller_up{controller="b", instance="a"}', values: 0x90 }
      - { series: 'up{job="node", group="slurm_controllers", instance="a"}', values: 1x90 }
      - { series: 'up{job="node", group="slurm_controllers", instance="c"}', values: 0x90 }
      - { series: 'slurm_node_out_of_service{node="g1", reason="fan", instance="a"}', values: 1x90 }
      - { series: 'slurm_node_out_of_service{node="g1", reason="fan", instance="b"}', values: 1x90 }
      - { series: 'DCGM_FI_DEV_XID_ERRORS{node="g1", gpu="0"}', values: 79x90 }
      - { series: 'DCGM_FI_DEV_XID_ERRORS{node="g2", gpu="0"}', values: 13x90 }
      - { series: 'slurm_node_gpus{node="g1"}', values: 2x90 }
      - { series: 'slurm_node_gpus{node="g2"}', values: 1x90 }
      - { series: 'DCGM_FI_DEV_GPU_TEMP{node="g1", gpu="0"}', values: 40x90 }
      - { series: 'DCGM_FI_DEV_GPU_TEMP{node="g2", gpu="0"}', values: 40x90 }
      - { series: 'slurm_node_gpus_allocated{node="g1"}', values: 1x90 }
      - { series: 'slurm_node_gpus_allocated{node="g2"}', values: 1x90 }
      - { series: 'DCGM_FI_DEV_GPU_UTIL{node="g1", gpu="0"}', values: 0x90 }
      - { series: 'DCGM_FI_DEV_GPU_UTIL{node="g2", gpu="0"}', values: 90x90 }
      - { series: 'node_infiniband_state_id{instance="g1", device="m0", port="1"}', values: 4x20 1x70 }
      - { series: 'node_infiniband_state_id{instance="g1", device="m1", port="1"}', values: 1x90 }
      - { series: 'slurm_dump_success_timestamp_seconds{instance="a"}', values: -700000x90 }
      - { series: 'slurm_dump_success_timestamp_seconds{instance="b"}', values: 0x90 }
    promql_expr_test:
      - expr: count by (alertname, controller, node, instance, device) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - { labels: '{alertname="SlurmControllerDown", controller="b"}', value: 1 }
          - { labels: '{alertname="SlurmControllerDown", controller="c"}', value: 1 }
          - { labels: '{alertname="ExporterDown", instance="c"}', value: 1 }
          - { labels: '{alertname="SlurmNodeDrained", node="g1"}', value: 1 }
          - { labels: '{alertname="SlurmDumpOverdue", instance="a"}', value: 1 }
          - { labels: '{alertname="GpuFault", node="g1"}', value: 1 }
          - { labels: '{alertname="GpuMissing", node="g1"}', value: 1 }
          - { labels: '{alertname="GpuAllocatedButIdle", node="g1"}', value: 1 }
          - { labels: '{alertname="InfinibandLinkDown", instance="g1", device="m0"}', value: 1 }
    alert_rule_test:
      - { alertname: GpuAllocatedButIdle, eval_time: 50m, exp_alerts: [] }
      - alertname: SlurmMetricsMissing
        eval_time: 110m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: No controller reports on Slurm }
