# Prometheus rules for every model of an Utterly server. The dashboard reads the recorded series.
groups:
  - name: utterly-drift
    interval: 1m
    rules:
      - record: utterly:results:increase1h
        expr: sum by (job, namespace, model, version) (increase(utterly_results_total[1h])) > 0
      - record: utterly:profile_records:max
        expr: max by (job, namespace, model, version) (utterly_profile_records)
      - record: utterly:profile_share:max
        expr: max by (job, namespace, model, version, measure, bucket) (utterly_profile_share)
      - record: utterly:share:ratio1h
        expr: |
          clamp_max(
            sum by (job, namespace, model, version, measure, bucket) (increase(utterly_bucket_results_total[1h]))
            / ignoring (measure, bucket) group_left utterly:results:increase1h,
            1
          )
      # A share's change beyond three standard errors, as in `utterly drift`.
      - record: utterly:latest_drift:ratio1h
        expr: |
          clamp_min(
            abs(utterly:share:ratio1h - utterly:profile_share:max)
            - 3 * sqrt(
              (utterly:share:ratio1h + utterly:profile_share:max) / 2
              * (1 - (utterly:share:ratio1h + utterly:profile_share:max) / 2)
              * ignoring (measure, bucket) group_left ()
              (1 / utterly:results:increase1h + 1 / utterly:profile_records:max)
            ),
            0
          )
      # A scrape may fall between the updates of two series, so the lesser of two readings counts.
      - record: utterly:drift:ratio1h
        expr: |
          utterly:latest_drift:ratio1h < utterly:latest_drift:ratio1h offset 2m
          or (utterly:latest_drift:ratio1h offset 2m and utterly:latest_drift:ratio1h)
      - alert: UtterlyDrift
        expr: max without (bucket) (utterly:drift:ratio1h) > 0.1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.model }} version {{ $labels.version }} has drifted in {{ $labels.measure }}"
      - alert: UtterlyNoProfile
        expr: utterly:profile_records:max == 0 and utterly:results:increase1h
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.model }} version {{ $labels.version }} has no profile, so its drift is not watched"

  - name: utterly-serving
    interval: 1m
    rules:
      # Triton Server counts a refusal as a success, and our clients call the fronts directly. In
      # an older repository, a front has its model's own name.
      - record: utterly:requests:rate5m
        expr: |
          (
            label_replace(
              sum by (job, namespace, model) (rate(nv_inference_request_success{model=~".+_front"}[5m])),
              "model", "$1", "model", "(.+)_front"
            )
            or sum by (job, namespace, model) (rate(nv_inference_request_success[5m]))
          )
          and on (job, namespace, model) utterly_tokens_total
      - alert: UtterlyDown
        expr: up == 0 and on (job, instance) last_over_time(utterly_tokens_total[1d])
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The server at {{ $labels.instance }} does not answer"
      # 80% of the default --max-queue, past which requests are turned away.
      - alert: UtterlyQueueNearlyFull
        expr: |
          max_over_time(nv_inference_pending_request_count[1m]) > 410
          and on (job, instance) utterly_tokens_total
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The queue of {{ $labels.model }} at {{ $labels.instance }} is nearly full"
      # A live call is told to start again after every change of version, and its client does so.
      - alert: UtterlyRefusals
        expr: |
          sum by (job, namespace, model, reason) (rate(utterly_refusals_total{reason!="start_again"}[5m]))
          / ignoring (reason) group_left utterly:requests:rate5m > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.model }} refuses {{ $value | humanizePercentage }} of its requests for {{ $labels.reason }}"
