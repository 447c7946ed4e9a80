# For `promtool test rules`: when each rule of docker/alerts.yaml fires, and when it must not.
rule_files: [../../docker/alerts.yaml]
evaluation_interval: 30s

tests:
  - name: A healthy server, with the brief spells of a start, and another program that is down
    interval: 15s
    input_series:
      - {series: 'up{job="w", instance="a"}', values: 1x200}
      - {series: 'up{job="other", instance="b"}', values: 0x200}
      - {series: 'wary_storage_up{job="w", instance="a"}', values: 1x200}
      - {series: 'wary_checkpoint_age_seconds{job="w", instance="a"}', values: 0.2x20 3 0.2x179}
      - {series: 'wary_steps_total{job="w", instance="a"}', values: 0+15x200}
      - {series: 'wary_steps_total{job="w", instance="idle"}', values: 0+15x20 300x179}
      - {series: 'wary_steps_total{job="unused", instance="c"}', values: 0x200}
      - {series: 'wary_refusals_total{method="Control", code="UNAVAILABLE"}', values: 1 2 3x198}
      - {series: 'wary_refusals_total{method="GetSession", code="NOT_FOUND"}', values: 0+1x200}
      - {series: 'wary_sessions{status="cannot_be_stabilised"}', values: 0x10 9 0x189}
      - {series: 'wary_sessions{status="saturated"}', values: 1x40 0x160}
      - {series: 'wary_sessions{status="learning"}', values: 1x200}
      - {series: 'wary_sessions{status="limit_at_risk"}', values: 0x10 1 0x189}
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[50m])
        eval_time: 50m
        exp_samples: []

  - name: Plants in trouble, some only on and off
    interval: 15s
    input_series:
      - {series: 'wary_sessions{status="out_of_region"}', values: 0x2 1x4 0x3}
      - {series: 'wary_sessions{status="poor_control"}', values: 0 1 0 1 0 1 0 1 0 1 0}
      - {series: 'wary_sessions{status="cannot_be_stabilised"}', values: 0x3 1x7}
      - {series: 'wary_sessions{status="sensor_fault"}', values: 0x3 2x7}
      - {series: 'wary_sessions{status="plant_changed"}', values: 0 1 0x9}
      - {series: 'wary_sessions{status="limit_at_risk"}', values: 0 1 0 1 1 0 1 0x30}
    promql_expr_test:
      - expr: count by (alertname, status) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="WaryLosingControl", status="out_of_region"}', value: 1}
          - {labels: '{alertname="WaryLosingControl", status="poor_control"}', value: 1}
          - {labels: '{alertname="WaryLosingControl", status="cannot_be_stabilised"}', value: 1}
          - {labels: '{alertname="WarySensorFault", status="sensor_fault"}', value: 1}
          - {labels: '{alertname="WaryPlantChanged", status="plant_changed"}', value: 1}
          - {labels: '{alertname="WaryLimitAtRisk", status="limit_at_risk"}', value: 1}
      - expr: ALERTS{alertname="WaryLimitAtRisk"}
        eval_time: 7m
        exp_samples: []

  - name: Statuses that matter only if they last
    interval: 2m
    input_series:
      - {series: 'wary_sessions{status="saturated"}', values: 1x20}
      - {series: 'wary_sessions{status="learning"}', values: 1x725}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples: [{labels: '{alertname="WarySaturated"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 24h5m
        exp_samples: [{labels: '{alertname="WaryStillLearning"}', value: 1}]

  - name: Servers in trouble
    interval: 30s
    input_series:
      - {series: 'up{job="w", instance="gone"}', values: 1x4 0x36}
      - {series: 'wary_storage_up{job="w", instance="gone"}', values: 1x4 stale}
      - {series: 'wary_storage_up{job="w", instance="full"}', values: 1x4 0x36}
      - {series: 'wary_checkpoint_age_seconds{job="w", instance="full"}', values: 0+30x40}
      - {series: 'wary_storage_up{job="w", instance="slow"}', values: 1x40}
      - {series: 'wary_checkpoint_age_seconds{job="w", instance="slow"}', values: 4x40}
      - {series: 'wary_steps_total{job="w", instance="slow"}', values: 0+30x4 120x36}
      - {series: 'wary_refusals_total{instance="slow", method="Control", code="ABORTED"}', values: 0+30x40}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="WaryServerDown", instance="gone"}', value: 1}
          - {labels: '{alertname="WaryStorageDown", instance="full"}', value: 1}
          - {labels: '{alertname="WaryStorageBehind", instance="slow"}', value: 1}
          - {labels: '{alertname="WaryStepsRefused", instance="slow"}', value: 1}
          - {labels: '{alertname="WaryStepsStopped"}', value: 1}
