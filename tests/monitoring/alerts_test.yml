# For `promtool test rules`. Each alert is silent at the first time, and fires at the second.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m
tests:
  - name: TanistNoLeader
    interval: 1m
    input_series:
      - series: 'tanist_has_leader{job="tanist", instance="a"}'
        values: 0x9
      - series: 'tanist_has_leader{job="tanist", instance="b"}'
        values: 1x4 0x4
    alert_rule_test:
      - {alertname: TanistNoLeader, eval_time: 4m}
      - alertname: TanistNoLeader
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: tanist, severity: critical}
            exp_annotations:
              summary: "tanist has no leader, so nothing commits. It needs a majority of the brokers, and ZooKeeper."

  - name: TanistBrokerDown
    interval: 1m
    input_series:
      - series: 'up{job="tanist", instance="a"}'
        values: 1 0 1 0x5
      - series: 'up{job="other", instance="c"}'
        values: 0x9
      - series: 'up{job="tanist-mqtt", instance="d"}'
        values: 0x9
    alert_rule_test:
      - {alertname: TanistBrokerDown, eval_time: 2m}
      - alertname: TanistBrokerDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: tanist, instance: a, severity: critical}
            exp_annotations:
              summary: "a does not answer."

  - name: TanistBrokerNotReady
    interval: 1m
    input_series:
      - series: 'tanist_ready{job="tanist", instance="a"}'
        values: 0x9
      - series: 'tanist_ready{job="tanist", instance="b"}'
        values: 1x9
    alert_rule_test:
      - {alertname: TanistBrokerNotReady, eval_time: 4m}
      - alertname: TanistBrokerNotReady
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: tanist, instance: a, severity: warning}
            exp_annotations:
              summary: "a is not ready. Its /readyz says why."

  - name: TanistZooKeeperLost
    interval: 1m
    input_series:
      - series: 'tanist_zookeeper_connected{job="tanist", instance="a"}'
        values: 1 0x9
    alert_rule_test:
      - {alertname: TanistZooKeeperLost, eval_time: 2m}
      - alertname: TanistZooKeeperLost
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: tanist, instance: a, severity: warning}
            exp_annotations:
              summary: "a has lost ZooKeeper, and cannot be elected."

  - name: TanistPermissionsBroken
    interval: 1m
    input_series:
      - series: 'tanist_permissions_file_broken{job="tanist", instance="a"}'
        values: 0 1x9
    alert_rule_test:
      - {alertname: TanistPermissionsBroken, eval_time: 2m}
      - alertname: TanistPermissionsBroken
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: tanist, instance: a, severity: warning}
            exp_annotations:
              summary: "a cannot use its permissions file, and would not start again."

  - name: TanistPermissionsDiffer
    interval: 1m
    input_series:
      - series: 'tanist_permissions_checksum{job="tanist", instance="a"}'
        values: 7x19
      - series: 'tanist_permissions_checksum{job="tanist", instance="b"}'
        values: 7x9 8x9
    alert_rule_test:
      - {alertname: TanistPermissionsDiffer, eval_time: 14m}
      - alertname: TanistPermissionsDiffer
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: tanist, severity: warning}
            exp_annotations:
              summary: "The brokers of tanist have different permissions, so a failover would change them."

  - name: TanistFrequentElections
    interval: 1m
    input_series:
      - series: 'tanist_elections_total{job="tanist", instance="a"}'
        values: 0x15 1+1x15
      - series: 'tanist_elections_total{job="tanist", instance="b"}'
        values: 0x15 1+1x15
    alert_rule_test:
      - {alertname: TanistFrequentElections, eval_time: 19m}
      - alertname: TanistFrequentElections
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: tanist, severity: warning}
            exp_annotations:
              summary: "tanist keeps changing its leader. Look at the links, the disks and --leader-timeout."

  - name: TanistSlowDisk
    interval: 1m
    input_series:
      - series: 'tanist_sync_duration_seconds_bucket{job="tanist", instance="a", le="0.25"}'
        values: 0+100x9 900x20
      - series: 'tanist_sync_duration_seconds_bucket{job="tanist", instance="a", le="0.5"}'
        values: 0+100x30
      - series: 'tanist_sync_duration_seconds_bucket{job="tanist", instance="a", le="+Inf"}'
        values: 0+100x30
    alert_rule_test:
      - {alertname: TanistSlowDisk, eval_time: 9m}
      - alertname: TanistSlowDisk
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: tanist, instance: a, severity: warning}
            exp_annotations:
              summary: "The disk of a is slow to sync."

  - name: TanistDiskTooSmall
    interval: 1m
    input_series:
      - series: 'tanist_disk_free_bytes{job="tanist", instance="a"}'
        values: 70x19 50x19
      - series: 'tanist_disk_budget_bytes{job="tanist", instance="a"}'
        values: 100x39
      - series: 'tanist_disk_used_bytes{job="tanist", instance="a"}'
        values: 40x39
    alert_rule_test:
      - {alertname: TanistDiskTooSmall, eval_time: 19m}
      - alertname: TanistDiskTooSmall
        eval_time: 36m
        exp_alerts:
          - exp_labels: {job: tanist, instance: a, severity: warning}
            exp_annotations:
              summary: "The disk of a would fill before --disk-budget is reached."

  - name: TanistDiskFull
    interval: 1m
    input_series:
      - series: 'tanist_disk_full{job="tanist", instance="a"}'
        values: 0x2 1x5
    alert_rule_test:
      - {alertname: TanistDiskFull, eval_time: 2m}
      - alertname: TanistDiskFull
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: tanist, instance: a, severity: critical}
            exp_annotations:
              summary: "The disk of a has less room than --min-free."

  - name: TanistSubscribersMissMessages
    interval: 1m
    input_series:
      - series: 'tanist_skipped_messages_total{job="tanist", instance="a", reason="latest"}'
        values: 0+50x9
      - series: 'tanist_skipped_messages_total{job="tanist", instance="a", reason="relay"}'
        values: 0+50x9
      - series: 'tanist_skipped_messages_total{job="tanist", instance="a", reason="retention"}'
        values: 0x5 7x3
    alert_rule_test:
      - {alertname: TanistSubscribersMissMessages, eval_time: 5m}
      - alertname: TanistSubscribersMissMessages
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: tanist, reason: retention, severity: warning}
            exp_annotations:
              summary: "Subscribers of tanist were told of gaps, because of retention."

  - name: TanistOwnerFailed
    interval: 1m
    input_series:
      - series: 'tanist_handovers_total{job="tanist", instance="a", cause="closed"}'
        values: 0+1x9
      - series: 'tanist_handovers_total{job="tanist", instance="a", cause="silent"}'
        values: 0x5 1x3
    alert_rule_test:
      - {alertname: TanistOwnerFailed, eval_time: 5m}
      - alertname: TanistOwnerFailed
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: tanist, cause: silent, severity: info}
            exp_annotations:
              summary: "The owner of a topic in tanist failed (silent). The live page names it."

  - name: TanistBrokerNotScraped
    interval: 1m
    input_series:
      - series: 'tanist_members{job="tanist", instance="a", kind="voter"}'
        values: 1x60
      - series: 'tanist_members{job="tanist", instance="a", kind="learner"}'
        values: 0x20 1x39
      - series: 'up{job="tanist", instance="a"}'
        values: 1x60
    alert_rule_test:
      - {alertname: TanistBrokerNotScraped, eval_time: 20m}
      - alertname: TanistBrokerNotScraped
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: tanist, severity: warning}
            exp_annotations:
              summary: "tanist has more brokers than Prometheus has targets. Add the new one to the job."

  - name: TanistEvenVoters
    interval: 1m
    input_series:
      - series: 'tanist_members{job="tanist", instance="a", kind="voter"}'
        values: 3x70 4x70
      - series: 'tanist_members{job="tanist", instance="a", kind="learner"}'
        values: 2x141
    alert_rule_test:
      - {alertname: TanistEvenVoters, eval_time: 70m}
      - alertname: TanistEvenVoters
        eval_time: 135m
        exp_alerts:
          - exp_labels: {job: tanist, severity: warning}
            exp_annotations:
              summary: "tanist has an even number of voters, which survives no more failures than one voter fewer."

  - name: TanistUpgradeUnfinished
    interval: 1m
    input_series:
      - series: 'tanist_supported_level{job="tanist", instance="a"}'
        values: 2x1500
      - series: 'tanist_level{job="tanist", instance="a"}'
        values: 1x1500
    alert_rule_test:
      - {alertname: TanistUpgradeUnfinished, eval_time: 23h}
      - alertname: TanistUpgradeUnfinished
        eval_time: 25h
        exp_alerts:
          - exp_labels: {job: tanist, severity: info}
            exp_annotations:
              summary: "tanist has a broker that supports a higher level. Upgrade them all, and run tanist upgrade."

  - name: TanistSubscribersRewound
    interval: 1m
    input_series:
      - series: 'tanist_rewinds_total{job="tanist", instance="a"}'
        values: 0x5 2x4
    alert_rule_test:
      - {alertname: TanistSubscribersRewound, eval_time: 4m}
      - alertname: TanistSubscribersRewound
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: tanist, severity: warning}
            exp_annotations:
              summary: "Subscribers of tanist had read messages that its history no longer has."

  - name: TanistDurableNearLoss, for a slow feed, and for a fast one by its trend
    interval: 1m
    input_series:
      - series: 'tanist_durable_fill_ratio{job="tanist", instance="a", durable="slow", pattern="t"}'
        values: 0.75x5 0.76x4
      - series: 'tanist_durable_fill_ratio{job="tanist", instance="a", durable="fast", pattern="t"}'
        values: 0x3 0.1+0.1x5
      - series: 'tanist_durable_fill_ratio{job="tanist", instance="a", durable="held", pattern="t"}'
        values: 0.9x9
      - series: 'tanist_durable_holds{job="tanist", instance="a", durable="slow", pattern="t"}'
        values: 0x9
      - series: 'tanist_durable_holds{job="tanist", instance="a", durable="fast", pattern="t"}'
        values: 0x9
      - series: 'tanist_durable_holds{job="tanist", instance="a", durable="held", pattern="t"}'
        values: 1x9
    alert_rule_test:
      - {alertname: TanistDurableNearLoss, eval_time: 5m}
      - alertname: TanistDurableNearLoss
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: tanist, durable: slow, pattern: t, severity: warning}
            exp_annotations:
              summary: "The durable subscription slow on t has filled 76% of a limit, and will lose unread messages. Start its reader, or raise the limit."
          - exp_labels: {job: tanist, durable: fast, pattern: t, severity: warning}
            exp_annotations:
              summary: "The durable subscription fast on t has filled 30% of a limit, and will lose unread messages. Start its reader, or raise the limit."

  - name: TanistDurableLostMessages
    interval: 1m
    input_series:
      - series: 'tanist_durable_lost_messages{job="tanist", instance="a", durable="d", pattern="t/#"}'
        values: 0x4 12x4
    alert_rule_test:
      - {alertname: TanistDurableLostMessages, eval_time: 4m}
      - alertname: TanistDurableLostMessages
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: tanist, durable: d, pattern: "t/#", severity: critical}
            exp_annotations:
              summary: "The durable subscription d on t/# has lost 12 messages that it had not acknowledged."

  - name: TanistHoldNearLimit
    interval: 1m
    input_series:
      - series: 'tanist_durable_fill_ratio{job="tanist", instance="a", durable="held", pattern="t"}'
        values: 0.5x4 0.8x4
      - series: 'tanist_durable_fill_ratio{job="tanist", instance="a", durable="plain", pattern="t"}'
        values: 0.9x9
      - series: 'tanist_durable_holds{job="tanist", instance="a", durable="held", pattern="t"}'
        values: 1x9
      - series: 'tanist_durable_holds{job="tanist", instance="a", durable="plain", pattern="t"}'
        values: 0x9
    alert_rule_test:
      - {alertname: TanistHoldNearLimit, eval_time: 4m}
      - alertname: TanistHoldNearLimit
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: tanist, durable: held, pattern: t, severity: warning}
            exp_annotations:
              summary: "The hold of held on t has filled 80% of a limit, and will stop the publishers. Start its reader, raise the limit, or release it."

  - name: TanistHoldRejectsPublishers and TanistPromisesRejectPublishers
    interval: 1m
    input_series:
      - series: 'tanist_no_room_messages_total{job="tanist", instance="a", cause="hold"}'
        values: 0x2 3x9
      - series: 'tanist_no_room_messages_total{job="tanist", instance="a", cause="promises"}'
        values: 0x8 3x3
    alert_rule_test:
      - {alertname: TanistHoldRejectsPublishers, eval_time: 2m}
      - alertname: TanistHoldRejectsPublishers
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: tanist, severity: critical}
            exp_annotations:
              summary: "tanist rejects messages because of a hold. tanist durables and tanist groups show which."
      - {alertname: TanistPromisesRejectPublishers, eval_time: 3m}
      - alertname: TanistPromisesRejectPublishers
        eval_time: 9m
        exp_alerts:
          - exp_labels: {job: tanist, severity: critical}
            exp_annotations:
              summary: "tanist rejects messages, since holds and topics with set limits fill the history's budget."

  - name: TanistGroupNearLimit
    interval: 1m
    input_series:
      - series: 'tanist_group_fill_ratio{job="tanist", instance="a", group="billing", pattern="t/#"}'
        values: 0.75x4 0.8x2 0.1x2
      - series: 'tanist_group_fill_ratio{job="tanist", instance="a", group="quick", pattern="t/#"}'
        values: 0.1x10
    alert_rule_test:
      - {alertname: TanistGroupNearLimit, eval_time: 4m}
      - alertname: TanistGroupNearLimit
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: tanist, group: billing, pattern: "t/#", severity: warning}
            exp_annotations:
              summary: "The unfinished jobs of billing on t/# have filled 80% of a limit, and will stop the publishers. Add workers, or raise the limit."
      - {alertname: TanistGroupNearLimit, eval_time: 8m}

  - name: TanistDeadJobs, through a failover and until a redrive
    interval: 1m
    input_series:
      - series: 'tanist_group_dead_jobs{job="tanist", instance="a", group="billing", pattern="t"}'
        values: 0x2 2x2
      - series: 'tanist_group_dead_jobs{job="tanist", instance="b", group="billing", pattern="t"}'
        values: _x5 2x6 0x2
    alert_rule_test:
      - {alertname: TanistDeadJobs, eval_time: 2m}
      - alertname: TanistDeadJobs
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: tanist, group: billing, pattern: t, severity: warning}
            exp_annotations:
              summary: "The group billing has 2 dead jobs. Its dead-letter topic says why, and tanist group redrive runs them again."
      - {alertname: TanistDeadJobs, eval_time: 12m}

  - name: TanistHistoryCut
    interval: 1m
    input_series:
      - series: 'tanist_history_cut_messages_total{job="tanist", instance="a"}'
        values: 7x4 500x4
    alert_rule_test:
      - {alertname: TanistHistoryCut, eval_time: 4m}
      - alertname: TanistHistoryCut
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: tanist, severity: warning}
            exp_annotations:
              summary: "tanist trims topics for want of room. tanist topics shows which. Set their limits, or raise --disk-budget."

  - name: TanistPromisesNearBudget
    interval: 1m
    input_series:
      - series: 'tanist_history_promised_bytes{job="tanist", instance="a"}'
        values: 800x4 850x4
      - series: 'tanist_history_promised_bytes{job="tanist", instance="b"}'
        values: 0x9
      - series: 'tanist_history_budget_bytes{job="tanist", instance="a"}'
        values: 1000x9
      - series: 'tanist_history_budget_bytes{job="tanist", instance="b"}'
        values: 1000x9
    alert_rule_test:
      - {alertname: TanistPromisesNearBudget, eval_time: 4m}
      - alertname: TanistPromisesNearBudget
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: tanist, severity: warning}
            exp_annotations:
              summary: "Holds and topics with set limits take 85% of the history's budget in tanist. Lower a limit, or raise --disk-budget."

  - name: TanistMqttGatewayDown
    interval: 1m
    input_series:
      - series: 'up{job="tanist-mqtt", instance="a"}'
        values: 1x4 0x4
      - series: 'up{job="tanist", instance="b"}'
        values: 0x9
    alert_rule_test:
      - {alertname: TanistMqttGatewayDown, eval_time: 4m}
      - alertname: TanistMqttGatewayDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: tanist-mqtt, instance: a, severity: critical}
            exp_annotations:
              summary: "The MQTT gateway a does not answer."

  - name: TanistMqttNotReady
    interval: 1m
    input_series:
      - series: 'tanist_mqtt_ready{job="tanist-mqtt", instance="a"}'
        values: 1 1 1 0 1 0x4
    alert_rule_test:
      - {alertname: TanistMqttNotReady, eval_time: 4m}
      - alertname: TanistMqttNotReady
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: tanist-mqtt, instance: a, severity: critical}
            exp_annotations:
              summary: "The MQTT gateway a is out of touch with the cluster."

  - name: TanistMqttFileBroken
    interval: 1m
    input_series:
      - series: 'tanist_mqtt_file_broken{job="tanist-mqtt", instance="a", file="users"}'
        values: 0x4 1x4
      - series: 'tanist_mqtt_file_broken{job="tanist-mqtt", instance="a", file="tls"}'
        values: 0x3 1 0x4
    alert_rule_test:
      - {alertname: TanistMqttFileBroken, eval_time: 4m}
      - alertname: TanistMqttFileBroken
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: tanist-mqtt, instance: a, file: users, severity: warning}
            exp_annotations:
              summary: "a cannot use its new users file, and would not start again. Its log says why."

  - name: TanistMqttNearLimit
    interval: 1m
    input_series:
      - series: 'tanist_mqtt_connections{job="tanist-mqtt", instance="a"}'
        values: 90x4 95x4
      - series: 'tanist_mqtt_connections_limit{job="tanist-mqtt", instance="a"}'
        values: 100x9
      - series: 'tanist_mqtt_sessions{job="tanist-mqtt", instance="a"}'
        values: 90x4 96x4
      - series: 'tanist_mqtt_sessions_limit{job="tanist-mqtt", instance="a"}'
        values: 100x9
      - series: 'tanist_mqtt_retained_bytes{job="tanist-mqtt", instance="a"}'
        values: 90x4 97x4
      - series: 'tanist_mqtt_retained_limit_bytes{job="tanist-mqtt", instance="a"}'
        values: 100x9
    alert_rule_test:
      - {alertname: TanistMqttNearLimit, eval_time: 4m}
      - alertname: TanistMqttNearLimit
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: tanist-mqtt, instance: a, flag: max-connections, severity: warning}
            exp_annotations:
              summary: "a is at 95% of its --max-connections."
          - exp_labels: {job: tanist-mqtt, instance: a, flag: max-sessions, severity: warning}
            exp_annotations:
              summary: "a is at 96% of its --max-sessions."
          - exp_labels: {job: tanist-mqtt, instance: a, flag: max-retained, severity: warning}
            exp_annotations:
              summary: "a is at 97% of its --max-retained."

  - name: TanistMqttRefusesMessages
    interval: 1m
    input_series:
      - series: 'tanist_mqtt_refused_messages_total{job="tanist-mqtt", instance="a", reason="0x87"}'
        values: 3x4 4x4
    alert_rule_test:
      - {alertname: TanistMqttRefusesMessages, eval_time: 4m}
      - alertname: TanistMqttRefusesMessages
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: tanist-mqtt, reason: "0x87", severity: warning}
            exp_annotations:
              summary: "tanist-mqtt refuses messages with the reason 0x87. The gateways' logs say whose."

  - name: TanistMqttRefusesLogins
    interval: 1m
    input_series:
      - series: 'tanist_mqtt_refused_logins_total{job="tanist-mqtt", instance="a", cause="credentials"}'
        values: 0+10x4 200+200x4
    alert_rule_test:
      - {alertname: TanistMqttRefusesLogins, eval_time: 4m}
      - alertname: TanistMqttRefusesLogins
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: tanist-mqtt, severity: warning}
            exp_annotations:
              summary: "tanist-mqtt refuses over one login a second. The gateways' logs say from where."
