groups:
  - name: gm-worker
    rules:
      - alert: GmWorkerLagging
        expr: max by (job) (gm_worker_lag_seconds) > 60
        for: 5m
        annotations:
          summary: Posts wait over a minute. If Kafka is healthy, add workers, up to the partition count.

      - alert: GmWorkerNoProgress
        expr: |
          (sum by (job) (gm_worker_lag_records) > 0 and sum by (job) (rate(gm_worker_posts_total[2m])) == 0)
          or sum by (job) (gm_worker_ready) == 0
          or max by (job) (time() - gm_worker_last_progress_timestamp_seconds) > 120
          or absent(gm_worker_ready)
        for: 3m
        annotations:
          summary: A worker is stuck, or none is running. Read the logs, and run gm-worker doctor.

      - alert: GmWorkerDeadLetters
        expr: |
          sum by (job) (rate(gm_worker_posts_total{outcome="reject"}[5m]))
          / sum by (job) (rate(gm_worker_posts_total[5m])) > 0.01
        for: 5m
        annotations:
          summary: Over 1% of messages are unreadable. Run gm-worker dead-letters show.

      - alert: GmWorkerInputDeleted
        expr: sum by (job) (increase(gm_worker_missed_records_total[15m])) > 0
        annotations:
          summary: The broker deleted posts before they were read. Raise the topic's retention.

      - alert: GmWorkerModelRefused
        expr: sum by (job) (increase(gm_worker_model_load_failures_total[15m])) > 0
        annotations:
          summary: A new model could not be loaded, and the old one is still serving.

      - record: task:gm_worker_unknown_words:ratio15m
        expr: |
          sum by (job, task) (rate(gm_worker_unknown_words_total[15m]))
          / sum by (job, task) (rate(gm_worker_words_total[15m]))

      - alert: GmWorkerUnknownWords
        expr: task:gm_worker_unknown_words:ratio15m - task:gm_worker_unknown_words:ratio15m offset 1d > 0.05
        for: 15m
        annotations:
          summary: Far more words are unknown than a day ago. Look at the feed with gm-worker peek.

      - record: label:gm_worker_tags:share15m
        expr: |
          sum by (job, task, label) (rate(gm_worker_tags_total[15m]))
          / ignoring (label) group_left sum by (job, task) (rate(gm_worker_tags_total[15m]))

      - alert: GmWorkerLabelShift
        expr: |
          sum by (job, task) (abs(label:gm_worker_tags:share15m - label:gm_worker_tags:share15m offset 1d)) / 2 > 0.2
        for: 15m
        annotations:
          summary: The mix of labels has moved by over 20 points since a day ago.
