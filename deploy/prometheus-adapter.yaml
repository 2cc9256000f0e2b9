# Values for the prometheus-adapter Helm chart: a request's mean wait in a pod's front models.
rules:
  custom:
    - seriesQuery: nv_inference_queue_duration_us{namespace!="",pod!="",model=~".+_front"}
      resources:
        overrides:
          namespace: { resource: namespace }
          pod: { resource: pod }
      name:
        as: utterly_queue_seconds
      metricsQuery: >-
        sum by (<<.GroupBy>>) (rate(nv_inference_queue_duration_us{<<.LabelMatchers>>,model=~".+_front"}[2m])) / 1e6
        / clamp_min(sum by (<<.GroupBy>>) (rate(nv_inference_request_success{<<.LabelMatchers>>,model=~".+_front"}[2m])), 1)
