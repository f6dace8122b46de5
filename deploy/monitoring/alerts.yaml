# Example alert rules. Only the leader gives the cluster's metrics, so the rules drop the label "instance": an alert
# then outlasts a change of leader.
groups:
  - name: hepor
    rules:
      - alert: HeporNoLeader
        expr: max by (job) (up{job="hepor"}) unless max by (job) (hepor_controller_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No controller leads, so no job starts and no host wakes.
      - alert: HeporControllerDown
        expr: up{job="hepor"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
      - alert: HeporHostFaulty
        expr: max by (job, host) (hepor_host_trouble{trouble="faulty"})
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} failed to wake, sleep or start tasks."
      - alert: HeporHostUnreachable
        expr: max by (job, host, trouble) (hepor_host_trouble{trouble=~"silent|bmc"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.host }}: its {{ if eq $labels.trouble "bmc" }}BMC{{ else }}agent{{ end }} does not answer.'
      - alert: HeporPowerFrozen
        expr: max by (job) (hepor_frozen) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Hepor switches no host by itself.
      - alert: HeporOverBudget
        expr: max by (job) (hepor_power_watts) > max by (job) (hepor_budget_watts)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The cluster draws {{ $value }} W, which is over its budget.
      - alert: HeporJobsStuck
        expr: >-
          max by (job) (hepor_longest_wait_seconds) > 3600
          and max by (job) (hepor_tasks{state="running"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A job has waited for over an hour while nothing runs.
      - alert: HeporTariffStale
        expr: time() - max by (job, quantity) (hepor_tariff_series_end_timestamp_seconds) > 86400
        labels: {severity: info}
        annotations:
          summary: The {{ $labels.quantity }} series ended over a day ago, and its rates are forecast.
