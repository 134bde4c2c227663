apiVersion: v1
kind: Service
metadata: {name: nats}
spec:
  clusterIP: None
  # A node is ready only once it has found the others.
  publishNotReadyAddresses: true
  selector: {app: nats}
  ports:
    - {name: clients, port: 4222}
    - {name: routes, port: 6222}
---
# How job hosts and leaf nodes in other regions get in.
apiVersion: v1
kind: Service
metadata: {name: nats-public}
spec:
  type: LoadBalancer
  selector: {app: nats}
  ports:
    - {name: clients, port: 4222}
    - {name: leaves, port: 7422}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: nats}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: nats}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: nats}
spec:
  serviceName: nats
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: nats}}
  template:
    metadata: {labels: {app: nats}}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: nats}}
      containers:
        - name: nats
          image: sandclock
          command: [nats-server, --config, /etc/sandclock/nats/cluster-tls.conf, --http_port, "8222"]
          env:
            - name: NATS_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: NATS_HOST, value: 0.0.0.0}
            - {name: NATS_STORE, value: /var/lib/sandclock}
            - {name: NATS_CERT, value: /etc/sandclock/tls/tls.crt}
            - {name: NATS_KEY, value: /etc/sandclock/tls/tls.key}
            - {name: NATS_CA, value: /etc/sandclock/tls/ca.crt}
            - name: NATS_COORDINATOR_PASSWORD
              valueFrom: {secretKeyRef: {name: nats-passwords, key: NATS_COORDINATOR_PASSWORD}}
            - name: NATS_JOBHOST_PASSWORD
              valueFrom: {secretKeyRef: {name: nats-passwords, key: NATS_JOBHOST_PASSWORD}}
            - name: NATS_COLLECTOR_PASSWORD
              valueFrom: {secretKeyRef: {name: nats-passwords, key: NATS_COLLECTOR_PASSWORD}}
            - name: NATS_OBSERVER_PASSWORD
              valueFrom: {secretKeyRef: {name: nats-passwords, key: NATS_OBSERVER_PASSWORD}}
            - name: NATS_ROUTE_PASSWORD
              valueFrom: {secretKeyRef: {name: nats-passwords, key: NATS_ROUTE_PASSWORD}}
            - name: NATS_ROUTES
              value: >-
                ["nats://route:$(NATS_ROUTE_PASSWORD)@nats-0.nats:6222",
                "nats://route:$(NATS_ROUTE_PASSWORD)@nats-1.nats:6222",
                "nats://route:$(NATS_ROUTE_PASSWORD)@nats-2.nats:6222"]
          readinessProbe: {httpGet: {path: /healthz, port: 8222}}
          resources: {requests: {cpu: 250m, memory: 512Mi}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/sandclock}
            - {name: tls, mountPath: /etc/sandclock/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: nats-tls}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
