# Every alert fires for the instance that is sick, and none for the one that is well.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="posewire", instance="sick"}', values: 0x20}
      - {series: 'up{job="posewire", instance="well"}', values: 1x20}
      - {series: 'posewire_ready{job="posewire", instance="sick"}', values: 0x20}
      - {series: 'posewire_ready{job="posewire", instance="well"}', values: 1x20}
      - {series: 'posewire_latency_seconds_bucket{le="0.1", job="posewire", instance="sick"}', values: 0+900x20}
      - {series: 'posewire_latency_seconds_bucket{le="0.1", job="posewire", instance="well"}', values: 0+1800x20}
      - {series: 'posewire_latency_seconds_bucket{le="0.3", job="posewire", instance="sick"}', values: 0+1800x20}
      - {series: 'posewire_latency_seconds_bucket{le="0.3", job="posewire", instance="well"}', values: 0+1800x20}
      - {series: 'posewire_latency_seconds_bucket{le="+Inf", job="posewire", instance="sick"}', values: 0+1800x20}
      - {series: 'posewire_latency_seconds_bucket{le="+Inf", job="posewire", instance="well"}', values: 0+1800x20}
      - {series: 'posewire_frames_dropped_total{job="posewire", instance="sick"}', values: 0+900x20}
      - {series: 'posewire_frames_dropped_total{job="posewire", instance="well"}', values: 0+18x20}
      - {series: 'posewire_frames_received_total{job="posewire", instance="sick"}', values: 0+1800x20}
      - {series: 'posewire_frames_received_total{job="posewire", instance="well"}', values: 0+1800x20}
      - {series: 'posewire_feeds{job="posewire", instance="sick"}', values: 16x20}
      - {series: 'posewire_feeds{job="posewire", instance="well"}', values: 3x20}
      - {series: 'posewire_feed_limit{job="posewire", instance="sick"}', values: 16x20}
      - {series: 'posewire_feed_limit{job="posewire", instance="well"}', values: 16x20}
      - {series: 'posewire_tracker_resets_total{job="posewire", instance="sick"}', values: 0x9 1x10}
      - {series: 'posewire_tracker_resets_total{job="posewire", instance="well"}', values: 0x20}
      - {series: 'posewire_refusals_total{code="UNAUTHENTICATED", job="posewire", instance="sick"}', values: 0+300x20}
      - {series: 'posewire_refusals_total{code="UNAUTHENTICATED", job="posewire", instance="well"}', values: 0+2x20}
    alert_rule_test:
      - alertname: PosewireDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick, job: posewire}
            exp_annotations: {summary: "sick does not answer."}
      - alertname: PosewireNotReady
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick, job: posewire}
            exp_annotations: {summary: "sick has not become ready; read its log."}
      - alertname: PosewireSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations: {summary: "The p99 latency of sick is above 100 ms; add cores or a replica."}
      - alertname: PosewireDroppingFrames
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, job: posewire}
            exp_annotations: {summary: "sick drops more than a fifth of its frames; add cores or a replica."}
      - alertname: PosewireFull
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, job: posewire}
            exp_annotations: {summary: "sick is refusing new feeds."}
      - alertname: PosewireTrackerReset
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, job: posewire}
            exp_annotations: {summary: "A tracker on sick failed and was reset; its log has the traceback."}
      - alertname: PosewireRejectedCallers
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, job: posewire, code: UNAUTHENTICATED}
            exp_annotations: {summary: "sick rejects more than one token a second."}
