groups:
  - name: lateframe
    rules:
      # It names the cause, so a rule with reason="gc" alerts on garbage collection alone.
      - alert: LateFrames
        expr: |
          sum by (job, instance, run, stage, reason) (rate(lateframe_late_frames_total[5m]))
            / on (job, instance, run) group_left
          sum by (job, instance, run) (rate(lateframe_frames_total[5m]))
            > 0.01
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the frames of {{ $labels.run }} are late,
            by {{ $labels.reason }}{{ if $labels.stage }} in {{ $labels.stage }}{{ end }}
      - alert: FramesStuck
        expr: |
          lateframe_frames_stuck > 0
            and on (job, instance, run)
          rate(lateframe_frames_total{outcome="finished"}[1m]) == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.run }} has finished no frame for a minute, with {{ $value }} open past the deadline"
