# Prometheus alert rules for `kymo metrics`. The thresholds are examples: fit them to your program.
groups:
  - name: kymo
    rules:
      - alert: KymoTaskHung
        expr: kymo_executor_open_run_seconds > 5
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.task }} has held {{ $labels.executor }} of {{ $labels.process }} for {{ $value | humanizeDuration }}"

      - alert: KymoStalls
        expr: increase(kymo_executor_stalls_total[5m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.executor }} of {{ $labels.process }} keeps stalling"

      - alert: KymoTasksStarved
        expr: increase(kymo_process_long_wake_delays_total[5m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "Tasks of {{ $labels.process }} keep waiting over 50 ms to run"

      # Fiber groups 128 to 255 are meant to block.
      - alert: KymoExecutorSaturated
        expr: >
          sum without (mode) (rate(kymo_executor_seconds_total{mode!="idle", executor!~"group (12[89]|1[3-9].|2..)"}[5m]))
          / sum without (mode) (rate(kymo_executor_seconds_total[5m])) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.executor }} of {{ $labels.process }} is {{ $value | humanizePercentage }} busy"

      - alert: KymoProcessStopped
        expr: kymo_process_stopped == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.process }}, pid {{ $labels.pid }}, is stopped"

      - alert: KymoProcessDied
        expr: kymo_regions{state="dead"} > min_over_time(kymo_regions{state="dead"}[15m])
        labels: {severity: warning}
        annotations:
          summary: "A process died and left its region; kymo ps lists it"

      - alert: KymoFiguresIncomplete
        expr: increase(kymo_process_shortfalls_total[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.process }} has a shortfall of kind {{ $labels.kind }}; kymo report says what to do"

      - alert: KymoProcessesUnwatched
        expr: kymo_omitted_processes + ignoring (state) kymo_regions{state="unreadable"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Processes with no series, in which a hang would go unseen: {{ $value }}"
