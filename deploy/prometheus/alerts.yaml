groups:
  - name: posewire
    rules:
      - alert: PosewireDown
        expr: up{job="posewire"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: PosewireNotReady
        expr: posewire_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has not become ready; read its log."
      - alert: PosewireSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(posewire_latency_seconds_bucket[2m]))) > 0.1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The p99 latency of {{ $labels.instance }} is above 100 ms; add cores or a replica."
      - alert: PosewireDroppingFrames
        expr: rate(posewire_frames_dropped_total[2m]) / rate(posewire_frames_received_total[2m]) > 0.2
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops more than a fifth of its frames; add cores or a replica."
      - alert: PosewireFull
        expr: posewire_feeds >= posewire_feed_limit
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is refusing new feeds."
      - alert: PosewireTrackerReset
        expr: increase(posewire_tracker_resets_total[10m]) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: "A tracker on {{ $labels.instance }} failed and was reset; its log has the traceback."
      - alert: PosewireRejectedCallers
        expr: rate(posewire_refusals_total{code="UNAUTHENTICATED"}[5m]) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} rejects more than one token a second."
