# Prometheus alert rules for what needs a person. List this file under rule_files, and scrape each
# server's --metrics_listen. docs/operations.md says what to do about each.
#
# A status that comes and goes is one fault, so its rule asks for a share of a window. Metrics name
# no session: `wary sessions list` shows which it is, and `wary sessions show` has its advice.
groups:
  - name: wary-plants
    rules:
      - alert: WaryLosingControl
        expr: >-
          avg_over_time(
            (wary_sessions{status=~"out_of_region|poor_control|cannot_be_stabilised"} > bool 0)[2m:15s]
          ) > 0.3
        labels: {severity: critical}
        annotations:
          summary: "A session reports {{ $labels.status }}. Take its plant back."
      - alert: WarySensorFault
        expr: avg_over_time((wary_sessions{status="sensor_fault"} > bool 0)[2m:15s]) > 0.3
        labels: {severity: critical}
        annotations:
          summary: A reading is stuck or missing. Check the sensor and its wiring.
      - alert: WaryLimitAtRisk
        expr: avg_over_time((wary_sessions{status="limit_at_risk"} > bool 0)[2m:15s]) > 0.3
        labels: {severity: critical}
        annotations:
          summary: No action keeps a state within its limit. Lighten the load, or take the plant back.
      - alert: WaryPlantChanged
        expr: max_over_time(wary_sessions{status="plant_changed"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A plant stopped answering its actions as it did. Look for a fault.
      - alert: WarySaturated
        expr: avg_over_time((wary_sessions{status="saturated"} > bool 0)[10m:15s]) > 0.9
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: An action stays at its limit. Check the actuator and the setpoint.
      - alert: WaryStillLearning
        expr: avg_over_time((wary_sessions{status="learning"} > bool 0)[10m:15s]) > 0.9
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: A session has been learning for a day. Follow its advice.

  - name: wary-servers
    rules:
      # Whatever its job is called, a target is Wary's if it had Wary's metrics in the last day.
      - alert: WaryServerDown
        expr: up == 0 and on (job, instance) present_over_time(wary_storage_up[1d])
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A server does not answer. Unless a replica has its plants, nothing controls them.
      # Over a whole job, because sessions move between its replicas.
      - alert: WaryStepsStopped
        expr: >-
          sum by (job) (increase(wary_steps_total[10m])) == 0
          and sum by (job) (increase(wary_steps_total[1d])) > 0
        labels: {severity: critical}
        annotations:
          summary: No step has come for ten minutes. Check the bridge or the client.
      # A series starts at its first refusal, which increase() cannot see; one that lasts, it can.
      - alert: WaryStepsRefused
        expr: >-
          sum without (method) (increase(wary_refusals_total{method=~"Step|StepBatch|Control"}[2m]))
          > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Steps keep being refused with {{ $labels.code }}, so a plant gets no action."
      - alert: WaryStorageDown
        expr: wary_storage_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A server cannot write to its storage, or has lost its lease.
      - alert: WaryStorageBehind
        expr: wary_checkpoint_age_seconds > 1 and wary_storage_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A crash would lose more than a second of learning. Check the disk or the database.
