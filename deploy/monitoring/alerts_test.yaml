# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: the leader changes, and later all are lost
    interval: 1m
    input_series:
      - {series: 'up{job="hepor", instance="a"}', values: 1x9 0x30}
      - {series: 'up{job="hepor", instance="b"}', values: 1x40}
      - {series: 'hepor_controller_leader{job="hepor", instance="a"}', values: 1x9 stale}
      - {series: 'hepor_controller_leader{job="hepor", instance="b"}', values: 0x10 1x18 0x10}
      - {series: 'hepor_frozen{job="hepor", instance="a"}', values: 1x9 stale}
      - {series: 'hepor_frozen{job="hepor", instance="b"}', values: _x10 1x18}
    alert_rule_test:
      - {alertname: HeporNoLeader, eval_time: 12m}
      - {alertname: HeporControllerDown, eval_time: 12m}
      - {alertname: HeporPowerFrozen, eval_time: 14m}
      - alertname: HeporControllerDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: hepor, instance: a, severity: warning}
            exp_annotations: {summary: a cannot be scraped.}
      - alertname: HeporPowerFrozen
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: hepor, severity: warning}
            exp_annotations: {summary: Hepor switches no host by itself.}
      - alertname: HeporNoLeader
        eval_time: 33m
        exp_alerts:
          - exp_labels: {job: hepor, severity: critical}
            exp_annotations: {summary: "No controller leads, so no job starts and no host wakes."}

  - name: hosts, power, jobs and the tariff
    interval: 1m
    input_series:
      - {series: 'hepor_host_trouble{job="hepor", host="n1", trouble="faulty"}', values: _x5 1x30}
      - {series: 'hepor_host_trouble{job="hepor", host="n2", trouble="bmc"}', values: 1x30}
      - {series: 'hepor_host_trouble{job="hepor", host="n3", trouble="silent"}', values: 1x3 stale}
      - {series: 'hepor_power_watts{job="hepor"}', values: 900x9 1200x30}
      - {series: 'hepor_budget_watts{job="hepor"}', values: 1000x40}
      - {series: 'hepor_longest_wait_seconds{job="hepor"}', values: 4000+60x40}
      - {series: 'hepor_tasks{job="hepor", state="running"}', values: 5x19 0x20}
      - {series: 'hepor_tariff_series_end_timestamp_seconds{job="hepor", quantity="carbon"}', values: -85800+0x40}
    alert_rule_test:
      - {alertname: HeporHostFaulty, eval_time: 4m}
      - {alertname: HeporOverBudget, eval_time: 15m}
      - {alertname: HeporJobsStuck, eval_time: 30m}
      - {alertname: HeporTariffStale, eval_time: 9m}
      - alertname: HeporHostFaulty
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: hepor, host: n1, severity: warning}
            exp_annotations: {summary: "n1 failed to wake, sleep or start tasks."}
      - alertname: HeporHostUnreachable
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: hepor, host: n2, trouble: bmc, severity: warning}
            exp_annotations: {summary: "n2: its BMC does not answer."}
      - alertname: HeporOverBudget
        eval_time: 21m
        exp_alerts:
          - exp_labels: {job: hepor, severity: warning}
            exp_annotations: {summary: "The cluster draws 1200 W, which is over its budget."}
      - alertname: HeporJobsStuck
        eval_time: 36m
        exp_alerts:
          - exp_labels: {job: hepor, severity: warning}
            exp_annotations: {summary: A job has waited for over an hour while nothing runs.}
      - alertname: HeporTariffStale
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: hepor, quantity: carbon, severity: info}
            exp_annotations: {summary: "The carbon series ended over a day ago, and its rates are forecast."}
