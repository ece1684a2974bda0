# Run with `promtool test rules alerts_test.yml`.
rule_files: [alerts.yml]
evaluation_interval: 15s
tests:
  - interval: 15s
    input_series:
      - series: lateframe_frames_total{job="a", instance="b", run="camera", outcome="finished"}
        values: 0+1000x40 40000+0x20
      - series: lateframe_late_frames_total{job="a", instance="b", run="camera", stage="track", reason="gc"}
        values: 0+50x40 2000+0x20
      - series: lateframe_late_frames_total{job="a", instance="b", run="camera", stage="infer", reason="io"}
        values: 0+5x40 200+0x20
      - series: lateframe_frames_total{job="a", instance="b", run="camera", outcome="dropped"}
        values: 0+0x40 0+1000x20
      - series: lateframe_frames_stuck{job="a", instance="b", run="camera"}
        values: 1+0x40 3+0x20
    alert_rule_test:
      - eval_time: 9m
        alertname: LateFrames
        exp_alerts:
          - exp_labels: {job: a, instance: b, run: camera, stage: track, reason: gc, severity: warning}
            exp_annotations:
              summary: 5% of the frames of camera are late, by gc in track
      - eval_time: 9m
        alertname: FramesStuck
        exp_alerts: []
      - eval_time: 13m
        alertname: FramesStuck
        exp_alerts:
          - exp_labels: {job: a, instance: b, run: camera, severity: critical}
            exp_annotations:
              summary: camera has finished no frame for a minute, with 3 open past the deadline
