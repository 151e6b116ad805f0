# Each `for` spans at least two checks, so that one bad moment alerts nobody.
groups:
  - name: cuwhy
    rules:
      - alert: GpuNeedsRepair
        expr: cuwhy_finding{severity="error", confidence!="possible", action=~"reset|reboot|replace"}
        for: 6m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }}: {{ $labels.cause }}; action: {{ $labels.action }}"
      - alert: CudaBroken
        expr: cuwhy_finding{severity="error", confidence!="possible", action!~"reset|reboot|replace"}
        for: 11m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }}: {{ $labels.cause }}; run cuwhy there for the fix"
      - alert: GpuDegraded
        expr: cuwhy_finding{severity="warning", confidence!="possible"}
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }}: {{ $labels.cause }}; run cuwhy there for the fix"
      - alert: CuwhyCannotTell
        expr: cuwhy_verdict{verdict="unknown"} == 1 or cuwhy_finding{severity="error", confidence="possible"}
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }}: cuwhy cannot tell whether the GPUs work"
      # node_exporter serves an old file for ever.
      - alert: CuwhyStale
        expr: time() - cuwhy_last_check_timestamp_seconds > 1800
        for: 6m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }}: cuwhy has not run for half an hour"
