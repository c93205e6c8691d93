# Each alert has a runbook under its name in docs/operations.md.
groups:
  - name: matchday
    rules:
      - alert: MatchdayFeedLagging
        expr: max(matchday_feed_lag_seconds) > 60
        for: 1m
        labels: { severity: page }
        annotations:
          summary: A provider trails another in a live match.

      - alert: MatchdayFeedSilent
        expr: max(matchday_feed_silence_seconds) > 50 * 60
        for: 1m
        labels: { severity: ticket }
        annotations:
          summary: A live match has had no event for longer than an innings break.

      - alert: MatchdayCloseOverdue
        expr: max(matchday_close_overdue_seconds) > 60
        for: 1m
        labels: { severity: page }
        annotations:
          summary: A match is past its deadline and has not closed.

      - alert: MatchdayRunStuck
        expr: max by (kind) (matchday_run_stage_seconds{state="running"}) > 30 * 60
        for: 1m
        labels: { severity: page }
        annotations:
          summary: A run has been in one stage for half an hour.

      - alert: MatchdayCheckFailed
        expr: max by (stage) (matchday_failed_runs{kind="settlement",stage=~"check|books|verify"}) > 0
        labels: { severity: page }
        annotations:
          summary: A settlement has failed a check on its money.

      - alert: MatchdayRunFailed
        expr: |
          max by (kind, stage) (
            matchday_failed_runs
            unless matchday_failed_runs{kind="settlement",stage=~"check|books|verify"}
          ) > 0
        labels: { severity: page }
        annotations:
          summary: A run has stopped, and waits for a person.

      - alert: MatchdayApprovalWaiting
        expr: max(matchday_run_stage_seconds{kind="settlement",state="waiting"}) > 60 * 60
        labels: { severity: ticket }
        annotations:
          summary: A payout plan has waited an hour for approval.

      - alert: MatchdayOutboxBacklog
        expr: max by (database) (matchday_outbox_age_seconds) > 120
        for: 2m
        labels: { severity: ticket }
        annotations:
          summary: Events are not being relayed.

      - alert: MatchdayJobsWaiting
        expr: max by (database) (matchday_job_wait_seconds) > 600
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Due jobs are not being taken.

      - alert: MatchdayJobFailing
        expr: sum by (name) (rate(matchday_jobs_total{result="failed"}[10m])) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: A job or a cron keeps failing.

      - alert: MatchdayNoWorker
        expr: absent(time() - matchday_heartbeat_timestamp_seconds{role="worker"} < 120)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No worker is running, so nothing closes or settles and the other alerts are blind.

      - alert: MatchdayServerDown
        expr: min by (server) (matchday_server_up) == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: A process cannot reach a database or Valkey.

      - alert: MatchdayOverloaded
        expr: sum by (kind) (rate(matchday_shed_requests_total[2m])) > 1
        for: 1m
        labels: { severity: page }
        annotations:
          summary: Requests are being refused for overload.

      - alert: MatchdayServerErrors
        expr: sum(rate(matchday_requests_total{status="500"}[5m])) > 0.05
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: Requests are failing with internal errors.

      - alert: MatchdayDaskUnused
        expr: sum by (work) (rate(matchday_dask_fallbacks_total[5m])) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: Work meant for Dask is being done locally.
