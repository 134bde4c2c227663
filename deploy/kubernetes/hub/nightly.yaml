apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      # A run that waits for a lost region must not hold up the next night's.
      activeDeadlineSeconds: 72000
      podFailurePolicy:
        rules:
          # The run fell short, or the suite is wrong: another pod would say the same.
          - action: FailJob
            onExitCodes: {operator: In, values: [1, 2]}
      template:
        spec:
          restartPolicy: Never
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: coordinator
              image: sandclock
              command: [coordinator, /etc/sandclock/suite/suite.yaml, --log-format, json]
              env:
                # The run is named for the job, so the pod that replaces this one resumes it.
                - name: SANDCLOCK_RUN_ID
                  valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}}
                - {name: SANDCLOCK_NATS, value: "tls://nats:4222"}
                - {name: SANDCLOCK_TLS_CA, value: /etc/sandclock/tls/ca.crt}
                - {name: SANDCLOCK_USER, value: coordinator}
                - name: SANDCLOCK_PASSWORD
                  valueFrom: {secretKeyRef: {name: nats-passwords, key: NATS_COORDINATOR_PASSWORD}}
              resources: {requests: {cpu: 100m, memory: 128Mi}}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: suite, mountPath: /etc/sandclock/suite, readOnly: true}
                - {name: ca, mountPath: /etc/sandclock/tls, readOnly: true}
          volumes:
            - name: suite
              configMap: {name: suite}
            - name: ca
              secret: {secretName: nats-tls, items: [{key: ca.crt, path: ca.crt}]}
