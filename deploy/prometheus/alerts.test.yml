# promtool test rules alerts.test.yml
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - { series: 'matchday_feed_lag_seconds', values: 90+0x30 }
    alert_rule_test:
      - eval_time: 25m
        alertname: MatchdayFeedLagging
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: A provider trails another in a live match.

  - interval: 1m
    input_series:
      - { series: 'matchday_feed_silence_seconds', values: 3600+0x30 }
    alert_rule_test:
      - eval_time: 25m
        alertname: MatchdayFeedSilent
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: A live match has had no event for longer than an innings break.

  - interval: 1m
    input_series:
      - { series: 'matchday_close_overdue_seconds', values: 120+0x30 }
    alert_rule_test:
      - eval_time: 25m
        alertname: MatchdayCloseOverdue
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: A match is past its deadline and has not closed.

  - interval: 1m
    input_series:
      - { series: 'matchday_run_stage_seconds{kind="seal",state="running"}', values: 2000+0x30 }
    alert_rule_test:
      - eval_time: 25m
        alertname: MatchdayRunStuck
        exp_alerts:
          - exp_labels: { severity: page, kind: seal }
            exp_annotations:
              summary: A run has been in one stage for half an hour.

  - interval: 1m
    input_series:
      - { series: 'matchday_failed_runs{kind="settlement",stage="check"}', values: 1+0x30 }
    alert_rule_test:
      - eval_time: 25m
        alertname: MatchdayCheckFailed
        exp_alerts:
          - exp_labels: { severity: page, stage: check }
            exp_annotations:
              summary: A settlement has failed a check on its money.
      - { eval_time: 25m, alertname: MatchdayRunFailed }

  - interval: 1m
    input_series:
      - { series: 'matchday_failed_runs{kind="settlement",stage="pay"}', values: 1+0x30 }
    alert_rule_test:
      - eval_time: 25m
        alertname: MatchdayRunFailed
        exp_alerts:
          - exp_labels: { severity: page, kind: settlement, stage: pay }
            exp_annotations:
              summary: A run has stopped, and waits for a person.
      - { eval_time: 25m, alertname: MatchdayCheckFailed }

  - interval: 1m
    input_series:
      - { series: 'matchday_run_stage_seconds{kind="settlement",state="waiting"}', values: 4000+0x30 }
    alert_rule_test:
      - eval_time: 25m
        alertname: MatchdayApprovalWaiting
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: A payout plan has waited an hour for approval.

  - interval: 1m
    input_series:
      - { series: 'matchday_outbox_age_seconds{database="shard_0"}', values: 300+0x30 }
    alert_rule_test:
      - eval_time: 25m
        alertname: MatchdayOutboxBacklog
        exp_alerts:
          - exp_labels: { severity: ticket, database: shard_0 }
            exp_annotations:
              summary: Events are not being relayed.

  - interval: 1m
    input_series:
      - { series: 'matchday_job_wait_seconds{database="core"}', values: 700+0x30 }
    alert_rule_test:
      - eval_time: 25m
        alertname: MatchdayJobsWaiting
        exp_alerts:
          - exp_labels: { severity: page, database: core }
            exp_annotations:
              summary: Due jobs are not being taken.

  - interval: 1m
    input_series:
      - { series: 'matchday_jobs_total{name="FieldSealed",result="failed"}', values: 0+1x30 }
    alert_rule_test:
      - eval_time: 25m
        alertname: MatchdayJobFailing
        exp_alerts:
          - exp_labels: { severity: ticket, name: FieldSealed }
            exp_annotations:
              summary: A job or a cron keeps failing.

  - interval: 1m
    input_series:
      - { series: 'matchday_heartbeat_timestamp_seconds{role="worker"}', values: 0+0x30 }
    alert_rule_test:
      - eval_time: 25m
        alertname: MatchdayNoWorker
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: No worker is running, so nothing closes or settles and the other alerts are blind.

  - interval: 1m
    input_series:
      - { series: 'matchday_server_up{server="shard_1"}', values: 0+0x30 }
    alert_rule_test:
      - eval_time: 25m
        alertname: MatchdayServerDown
        exp_alerts:
          - exp_labels: { severity: page, server: shard_1 }
            exp_annotations:
              summary: A process cannot reach a database or Valkey.

  - interval: 1m
    input_series:
      - { series: 'matchday_shed_requests_total{kind="read"}', values: 0+600x30 }
    alert_rule_test:
      - eval_time: 25m
        alertname: MatchdayOverloaded
        exp_alerts:
          - exp_labels: { severity: page, kind: read }
            exp_annotations:
              summary: Requests are being refused for overload.

  - interval: 1m
    input_series:
      - { series: 'matchday_requests_total{status="500"}', values: 0+60x30 }
    alert_rule_test:
      - eval_time: 25m
        alertname: MatchdayServerErrors
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations:
              summary: Requests are failing with internal errors.

  - interval: 1m
    input_series:
      - { series: 'matchday_dask_fallbacks_total{work="live scoring"}', values: 0+2x30 }
    alert_rule_test:
      - eval_time: 25m
        alertname: MatchdayDaskUnused
        exp_alerts:
          - exp_labels: { severity: ticket, work: live scoring }
            exp_annotations:
              summary: Work meant for Dask is being done locally.

  # A busy, healthy installation raises nothing.
  - interval: 1m
    input_series:
      - { series: 'matchday_feed_lag_seconds', values: 20+0x30 }
      - { series: 'matchday_feed_silence_seconds', values: 1200+0x30 }
      - { series: 'matchday_close_overdue_seconds', values: 2+0x30 }
      - { series: 'matchday_run_stage_seconds{kind="seal",state="running"}', values: 300+0x30 }
      - { series: 'matchday_failed_runs{kind="settlement",stage="check"}', values: 0+0x30 }
      - { series: 'matchday_failed_runs{kind="settlement",stage="pay"}', values: 0+0x30 }
      - { series: 'matchday_run_stage_seconds{kind="settlement",state="waiting"}', values: 2000+0x30 }
      - { series: 'matchday_outbox_age_seconds{database="shard_0"}', values: 1+0x30 }
      - { series: 'matchday_job_wait_seconds{database="core"}', values: 100+0x30 }
      - { series: 'matchday_jobs_total{name="FieldSealed",result="failed"}', values: 0 1+0x30 }
      - { series: 'matchday_heartbeat_timestamp_seconds{role="worker"}', values: 0+60x30 }
      - { series: 'matchday_server_up{server="shard_1"}', values: 1+0x30 }
      - { series: 'matchday_shed_requests_total{kind="read"}', values: 0+6x30 }
      - { series: 'matchday_requests_total{status="500"}', values: 0 1+0x30 }
      - { series: 'matchday_dask_fallbacks_total{work="live scoring"}', values: 3+0x30 }
    alert_rule_test:
      - { eval_time: 25m, alertname: MatchdayFeedLagging }
      - { eval_time: 25m, alertname: MatchdayFeedSilent }
      - { eval_time: 25m, alertname: MatchdayCloseOverdue }
      - { eval_time: 25m, alertname: MatchdayRunStuck }
      - { eval_time: 25m, alertname: MatchdayCheckFailed }
      - { eval_time: 25m, alertname: MatchdayRunFailed }
      - { eval_time: 25m, alertname: MatchdayApprovalWaiting }
      - { eval_time: 25m, alertname: MatchdayOutboxBacklog }
      - { eval_time: 25m, alertname: MatchdayJobsWaiting }
      - { eval_time: 25m, alertname: MatchdayJobFailing }
      - { eval_time: 25m, alertname: MatchdayNoWorker }
      - { eval_time: 25m, alertname: MatchdayServerDown }
      - { eval_time: 25m, alertname: MatchdayOverloaded }
      - { eval_time: 25m, alertname: MatchdayServerErrors }
      - { eval_time: 25m, alertname: MatchdayDaskUnused }
