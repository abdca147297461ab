# Prometheus rules for scrape jobs named `mednet` and `mednet-api`.
# docs/runbook.md has the remedy for each alert.
groups:
  - name: mednet
    rules:
      - alert: MednetSchedulerDown
        expr: up{job="mednet"} == 0 or absent(up{job="mednet"})
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The scheduler does not answer, so the lists are going stale"}

      - alert: MednetServerDown
        expr: mednet_server_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.server }} cannot be used"}

      - alert: MednetNoLists
        expr: mednet_recommendations == 0
        for: 15m
        labels: {severity: critical}
        annotations: {summary: "The graph holds no recommendations"}

      - alert: MednetSyncLagging
        expr: mednet_sync_lag_seconds > 15 * 60
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The graph is {{ $value | humanizeDuration }} behind Postgres"}

      - alert: MednetListsLagging
        expr: mednet_list_lag_seconds > 5 * 60 and mednet_followed == 1 and mednet_release
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The lists are {{ $value | humanizeDuration }} behind Postgres"}

      - alert: MednetJobFailing
        expr: mednet_job_failing == 1
        for: 20m
        labels: {severity: warning}
        annotations: {summary: "mednet {{ $labels.command }} keeps failing"}

      - alert: MednetPublishingCutOff
        expr: mednet_publishing_cut_off == 1
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Publishing was cut off, so the lists are from two models"}

      - alert: MednetReleaseOld
        expr: mednet_release_age_seconds > 36 * 3600
        labels: {severity: warning}
        annotations: {summary: "The live release is {{ $value | humanizeDuration }} old"}

      - alert: MednetModelDamaged
        expr: mednet_model_damaged == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The live model cannot be read, so the lists are going stale"}

      - alert: MednetGateRefusing
        expr: mednet_gate_refusals >= 2
        labels: {severity: warning}
        annotations: {summary: "The gate refused {{ $value }} models in a row"}

      - alert: MednetFallbackRising
        expr: mednet_fallback_ratio - min_over_time(mednet_fallback_ratio[3d]) > 0.2
        labels: {severity: warning}
        annotations: {summary: "The share of fallback lists rose by {{ $value | humanizePercentage }}"}

      - alert: MednetWebhookBehind
        expr: mednet_webhook_lag_seconds > 900
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Notifications have waited {{ $value | humanizeDuration }} for the webhook"}

      - alert: MednetDiskLow
        expr: mednet_disk_free_bytes < 5 * 2^30
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Only {{ $value | humanize1024 }}B is free under MEDNET_HOME"}

      - alert: MednetApiDown
        expr: up{job="mednet-api"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The API at {{ $labels.instance }} does not answer"}

      - alert: MednetApiNotRanking
        expr: mednet_api_release == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The API at {{ $labels.instance }} has no model loaded"}

      - alert: MednetApiRefusing
        expr: >-
          sum(rate(mednet_api_request_seconds_count{status=~"5.."}[5m]))
          > 0.01 * sum(rate(mednet_api_request_seconds_count[5m]))
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The API fails over 1% of its requests"}
