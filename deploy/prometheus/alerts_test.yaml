# Each alert stays quiet in normal running, and then fires. Run: promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'gm_worker_lag_seconds{job="gm-worker"}', values: 1x10 90x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: GmWorkerLagging}
      - eval_time: 20m
        alertname: GmWorkerLagging
        exp_alerts:
          - exp_labels: {job: gm-worker}
            exp_annotations:
              summary: Posts wait over a minute. If Kafka is healthy, add workers, up to the partition count.

  - interval: 1m
    input_series:
      - {series: 'gm_worker_ready{job="gm-worker"}', values: 1x30}
      - {series: 'gm_worker_lag_records{job="gm-worker"}', values: 0x10 500x20}
      - {series: 'gm_worker_posts_total{job="gm-worker", outcome="post"}', values: 70x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: GmWorkerNoProgress}
      - eval_time: 20m
        alertname: GmWorkerNoProgress
        exp_alerts:
          - exp_labels: {job: gm-worker}
            exp_annotations:
              summary: A worker is stuck, or none is running. Read the logs, and run gm-worker doctor.

  - interval: 1m
    input_series:
      # The job's name is the scraper's choice, and this is a usual one in Kubernetes.
      - {series: 'gm_worker_ready{job="kubernetes-pods"}', values: 1x10 stale}
    alert_rule_test:
      - {eval_time: 10m, alertname: GmWorkerNoProgress}
      - eval_time: 20m
        alertname: GmWorkerNoProgress
        exp_alerts:
          - exp_labels: {}
            exp_annotations:
              summary: A worker is stuck, or none is running. Read the logs, and run gm-worker doctor.

  - interval: 1m
    input_series:
      - {series: 'gm_worker_posts_total{job="gm-worker", outcome="post"}', values: 0+1000x30}
      - {series: 'gm_worker_posts_total{job="gm-worker", outcome="reject"}', values: 0+1x10 10+100x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: GmWorkerDeadLetters}
      - eval_time: 25m
        alertname: GmWorkerDeadLetters
        exp_alerts:
          - exp_labels: {job: gm-worker}
            exp_annotations:
              summary: Over 1% of messages are unreadable. Run gm-worker dead-letters show.

  - interval: 1m
    input_series:
      - {series: 'gm_worker_missed_records_total{job="gm-worker"}', values: 0x10 600x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: GmWorkerInputDeleted}
      - eval_time: 15m
        alertname: GmWorkerInputDeleted
        exp_alerts:
          - exp_labels: {job: gm-worker}
            exp_annotations:
              summary: The broker deleted posts before they were read. Raise the topic's retention.

  - interval: 1m
    input_series:
      - {series: 'gm_worker_model_load_failures_total{job="gm-worker"}', values: 0x10 1x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: GmWorkerModelRefused}
      - eval_time: 15m
        alertname: GmWorkerModelRefused
        exp_alerts:
          - exp_labels: {job: gm-worker}
            exp_annotations:
              summary: A new model could not be loaded, and the old one is still serving.

  - interval: 1m
    input_series:
      - {series: 'gm_worker_words_total{job="gm-worker", task="emotion"}', values: 0+1000x1600}
      - {series: 'gm_worker_unknown_words_total{job="gm-worker", task="emotion"}', values: 0+30x1500 45200+200x99}
    alert_rule_test:
      - {eval_time: 25h, alertname: GmWorkerUnknownWords}
      - eval_time: 26h
        alertname: GmWorkerUnknownWords
        exp_alerts:
          - exp_labels: {job: gm-worker, task: emotion}
            exp_annotations:
              summary: Far more words are unknown than a day ago. Look at the feed with gm-worker peek.

  - interval: 1m
    input_series:
      - {series: 'gm_worker_tags_total{job="gm-worker", task="emotion", label="happy"}', values: 0+100x1600}
      - {series: 'gm_worker_tags_total{job="gm-worker", task="emotion", label="angry"}', values: 0+100x1500 150900+900x99}
    alert_rule_test:
      - {eval_time: 25h, alertname: GmWorkerLabelShift}
      - eval_time: 26h
        alertname: GmWorkerLabelShift
        exp_alerts:
          - exp_labels: {job: gm-worker, task: emotion}
            exp_annotations:
              summary: The mix of labels has moved by over 20 points since a day ago.
