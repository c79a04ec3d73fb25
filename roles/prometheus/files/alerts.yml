# Managed by slurmforge. Each controller reports Slurm's metrics, so `max` makes one of them.
groups:
  - name: slurm
    rules:
      - alert: SlurmControllerDown
        expr: >-
          max by (controller) (slurm_controller_up) == 0
          or max by (controller) (label_replace(up{job="node", group="slurm_controllers"}, "controller", "$1", "instance", "(.*)")) == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "The controller {{ $labels.controller }} does not answer" }

      - alert: SlurmMetricsMissing
        expr: absent(slurm_controller_up)
        for: 10m
        labels: { severity: critical }
        annotations: { summary: No controller reports on Slurm }

      - alert: SlurmNodeDrained
        expr: max by (node, reason) (slurm_node_out_of_service)
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.node }} is drained or down: {{ $labels.reason }}" }

      - alert: SlurmDumpOverdue
        expr: time() - max by (instance) (slurm_dump_success_timestamp_seconds) > 8 * 86400
        labels: { severity: warning }
        annotations: { summary: The accounting database has not been dumped and copied for 8 days }

  - name: gpu
    rules:
      # Only the codes that point to the hardware. A job's own bugs raise others, such as 13 and 31.
      - alert: GpuFault
        expr: >-
          count by (node, gpu) (
          DCGM_FI_DEV_XID_ERRORS == 48 or DCGM_FI_DEV_XID_ERRORS == 64 or DCGM_FI_DEV_XID_ERRORS == 74
          or DCGM_FI_DEV_XID_ERRORS == 79 or DCGM_FI_DEV_XID_ERRORS == 95
          or DCGM_FI_DEV_XID_ERRORS == 119 or DCGM_FI_DEV_XID_ERRORS == 120
          or DCGM_FI_DEV_ROW_REMAP_FAILURE > 0 or DCGM_FI_DEV_ECC_DBE_VOL_TOTAL > 0)
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "GPU {{ $labels.gpu }} of {{ $labels.node }} reports a hardware fault" }

      - alert: GpuMissing
        expr: count by (node) (DCGM_FI_DEV_GPU_TEMP) < max by (node) (slurm_node_gpus)
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.node }} has fewer GPUs than Slurm counts on" }

      - alert: GpuAllocatedButIdle
        expr: >-
          max by (node) (slurm_node_gpus_allocated)
          > sum by (node) (max_over_time(DCGM_FI_DEV_GPU_UTIL[10m]) > bool 0)
        for: 1h
        labels: { severity: info }
        annotations: { summary: "Jobs on {{ $labels.node }} have held GPUs for an hour without using them" }

  - name: hosts
    rules:
      - alert: ExporterDown
        expr: max by (instance, job) (up) == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "The {{ $labels.job }} exporter of {{ $labels.instance }} does not answer" }

      # State 4 is active. A port that was never cabled raises nothing.
      - alert: InfinibandLinkDown
        expr: >-
          count by (instance, device, port) (
          node_infiniband_state_id != 4 and max_over_time((node_infiniband_state_id == bool 4)[1d:5m]) == 1)
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.device }} of {{ $labels.instance }} has lost its link" }
