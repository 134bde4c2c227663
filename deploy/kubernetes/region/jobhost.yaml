# A StatefulSet, so that a pod which comes back finds its outbox and its sandboxes.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: jobhost}
spec:
  serviceName: jobhost
  replicas: 1
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: jobhost}}
  template:
    metadata: {labels: {app: jobhost}}
    spec:
      # Longer than --drain, which leaves time to delete the sandboxes.
      terminationGracePeriodSeconds: 180
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: jobhost
          image: sandclock
          command: [jobhost, --config, /etc/sandclock/providers/providers.yaml, --state, /var/lib/sandclock/state, --http, "0.0.0.0:8080", --log-format, json]
          envFrom:
            - secretRef: {name: provider-keys, optional: true}
          env:
            - name: SANDCLOCK_NATS
              valueFrom: {configMapKeyRef: {name: region, key: nats}}
            - name: SANDCLOCK_REGION
              valueFrom: {configMapKeyRef: {name: region, key: region}}
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            # Pods of different regions have the same names, and job hosts may not.
            - {name: SANDCLOCK_NAME, value: $(SANDCLOCK_REGION)-$(POD)}
            - {name: SANDCLOCK_TLS_CA, value: /etc/sandclock/tls/ca.crt}
            - {name: SANDCLOCK_USER, value: jobhost}
            - name: SANDCLOCK_PASSWORD
              valueFrom: {secretKeyRef: {name: nats-passwords, key: NATS_JOBHOST_PASSWORD}}
          readinessProbe: {httpGet: {path: /healthz, port: 8080}}
          # No CPU limit: the time spent throttled would be put down to the provider.
          resources: {requests: {cpu: "2", memory: 512Mi}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/sandclock}
            - {name: providers, mountPath: /etc/sandclock/providers, readOnly: true}
            - {name: ca, mountPath: /etc/sandclock/tls, readOnly: true}
      volumes:
        - name: providers
          configMap: {name: providers}
        - name: ca
          secret: {secretName: nats-tls, items: [{key: ca.crt, path: ca.crt}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
