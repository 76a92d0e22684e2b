# Alert rules for Tanist: see docs/monitoring.md. They take each cluster to be one job, whose name
# begins with "tanist".
groups:
  - name: tanist
    rules:
      - alert: TanistNoLeader
        expr: max by (job) (tanist_has_leader) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has no leader, so nothing commits. It needs a majority of the brokers, and ZooKeeper."

      - alert: TanistBrokerDown
        expr: up{job=~"tanist.*", job!~".*mqtt.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: TanistBrokerNotReady
        expr: tanist_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not ready. Its /readyz says why."

      - alert: TanistZooKeeperLost
        expr: tanist_zookeeper_connected == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost ZooKeeper, and cannot be elected."

      - alert: TanistPermissionsBroken
        expr: tanist_permissions_file_broken == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its permissions file, and would not start again."

      - alert: TanistPermissionsDiffer
        expr: max by (job) (tanist_permissions_checksum) != min by (job) (tanist_permissions_checksum)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The brokers of {{ $labels.job }} have different permissions, so a failover would change them."

      - alert: TanistFrequentElections
        expr: max by (job) (increase(tanist_elections_total[15m])) > 6
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps changing its leader. Look at the links, the disks and --leader-timeout."

      - alert: TanistSlowDisk
        expr: histogram_quantile(0.99, rate(tanist_sync_duration_seconds_bucket[5m])) > 0.25 or tanist_disk_stalled == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} is slow to sync."

      - alert: TanistDiskTooSmall
        expr: tanist_disk_free_bytes < tanist_disk_budget_bytes - tanist_disk_used_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} would fill before --disk-budget is reached."

      - alert: TanistDiskFull
        expr: tanist_disk_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} has less room than --min-free."

      - alert: TanistSubscribersMissMessages
        expr: sum by (job, reason) (increase(tanist_skipped_messages_total{reason!~"latest|relay"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Subscribers of {{ $labels.job }} were told of gaps, because of {{ $labels.reason }}."

      - alert: TanistOwnerFailed
        expr: max by (job, cause) (increase(tanist_handovers_total{cause=~"disconnected|silent|deadline"}[5m])) > 0
        labels: {severity: info}
        annotations:
          summary: "The owner of a topic in {{ $labels.job }} failed ({{ $labels.cause }}). The live page names it."

      - alert: TanistBrokerNotScraped
        expr: max by (job) (sum by (job, instance) (tanist_members)) > count by (job) (up)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has more brokers than Prometheus has targets. Add the new one to the job."

      - alert: TanistEvenVoters
        expr: max by (job) (tanist_members{kind="voter"}) % 2 == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has an even number of voters, which survives no more failures than one voter fewer."

      - alert: TanistUpgradeUnfinished
        expr: min by (job) (tanist_supported_level) > max by (job) (tanist_level)
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.job }} has a broker that supports a higher level. Upgrade them all, and run tanist upgrade."

      - alert: TanistSubscribersRewound
        expr: sum by (job) (increase(tanist_rewinds_total[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Subscribers of {{ $labels.job }} had read messages that its history no longer has."

      # It has no `for`, since it must fire before the loss. A fast feed is caught by its trend.
      - alert: TanistDurableNearLoss
        expr: |
          max by (job, durable, pattern) (
            (
              tanist_durable_fill_ratio > 0.75
              or tanist_durable_fill_ratio > 0.25 and predict_linear(tanist_durable_fill_ratio[5m], 1800) > 1
            )
            and tanist_durable_holds == 0
          )
        labels: {severity: warning}
        annotations:
          summary: "The durable subscription {{ $labels.durable }} on {{ $labels.pattern }} has filled {{ $value | humanizePercentage }} of a limit, and will lose unread messages. Start its reader, or raise the limit."

      - alert: TanistDurableLostMessages
        expr: max by (job, durable, pattern) (tanist_durable_lost_messages) > 0
        labels: {severity: critical}
        annotations:
          summary: "The durable subscription {{ $labels.durable }} on {{ $labels.pattern }} has lost {{ $value }} messages that it had not acknowledged."

      - alert: TanistHoldNearLimit
        expr: |
          max by (job, durable, pattern) (
            (
              tanist_durable_fill_ratio > 0.75
              or tanist_durable_fill_ratio > 0.25 and predict_linear(tanist_durable_fill_ratio[5m], 1800) > 1
            )
            and tanist_durable_holds == 1
          )
        labels: {severity: warning}
        annotations:
          summary: "The hold of {{ $labels.durable }} on {{ $labels.pattern }} has filled {{ $value | humanizePercentage }} of a limit, and will stop the publishers. Start its reader, raise the limit, or release it."

      - alert: TanistHoldRejectsPublishers
        expr: sum by (job) (increase(tanist_no_room_messages_total{cause="hold"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} rejects messages because of a hold. tanist durables and tanist groups show which."

      - alert: TanistGroupNearLimit
        expr: max by (job, group, pattern) (tanist_group_fill_ratio) > 0.75
        labels: {severity: warning}
        annotations:
          summary: "The unfinished jobs of {{ $labels.group }} on {{ $labels.pattern }} have filled {{ $value | humanizePercentage }} of a limit, and will stop the publishers. Add workers, or raise the limit."

      - alert: TanistDeadJobs
        expr: max by (job, group, pattern) (tanist_group_dead_jobs) > 0
        labels: {severity: warning}
        annotations:
          summary: "The group {{ $labels.group }} has {{ $value }} dead jobs. Its dead-letter topic says why, and tanist group redrive runs them again."

      - alert: TanistHistoryCut
        expr: sum by (job) (increase(tanist_history_cut_messages_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} trims topics for want of room. tanist topics shows which. Set their limits, or raise --disk-budget."

      - alert: TanistPromisesNearBudget
        expr: max by (job) (tanist_history_promised_bytes / tanist_history_budget_bytes) > 0.8
        labels: {severity: warning}
        annotations:
          summary: "Holds and topics with set limits take {{ $value | humanizePercentage }} of the history's budget in {{ $labels.job }}. Lower a limit, or raise --disk-budget."

      - alert: TanistPromisesRejectPublishers
        expr: sum by (job) (increase(tanist_no_room_messages_total{cause="promises"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} rejects messages, since holds and topics with set limits fill the history's budget."

  # See docs/mqtt-operations.md. The gateways of a cluster are one job, whose name has "mqtt" in it.
  - name: tanist-mqtt
    rules:
      - alert: TanistMqttGatewayDown
        expr: up{job=~"tanist.*mqtt.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The MQTT gateway {{ $labels.instance }} does not answer."

      - alert: TanistMqttNotReady
        expr: tanist_mqtt_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The MQTT gateway {{ $labels.instance }} is out of touch with the cluster."

      - alert: TanistMqttFileBroken
        expr: tanist_mqtt_file_broken == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its new {{ $labels.file }} file, and would not start again. Its log says why."

      - alert: TanistMqttNearLimit
        expr: >
          label_replace(tanist_mqtt_connections / tanist_mqtt_connections_limit, "flag", "max-connections", "", "") > 0.9
          or label_replace(tanist_mqtt_sessions / tanist_mqtt_sessions_limit, "flag", "max-sessions", "", "") > 0.9
          or label_replace(tanist_mqtt_retained_bytes / tanist_mqtt_retained_limit_bytes, "flag", "max-retained", "", "") > 0.9
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at {{ $value | humanizePercentage }} of its --{{ $labels.flag }}."

      - alert: TanistMqttRefusesMessages
        expr: sum by (job, reason) (increase(tanist_mqtt_refused_messages_total[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} refuses messages with the reason {{ $labels.reason }}. The gateways' logs say whose."

      - alert: TanistMqttRefusesLogins
        expr: sum by (job) (rate(tanist_mqtt_refused_logins_total[5m])) > 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} refuses over one login a second. The gateways' logs say from where."
