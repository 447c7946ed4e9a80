apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: wary-replica
spec:
  # Each also has a line in haproxy.cfg, and an address in proxies.yaml.
  replicas: 3
  serviceName: wary-replicas
  podManagementPolicy: Parallel
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: wary
      app.kubernetes.io/component: replica
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The drain, and then time to store every session.
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector: {matchLabels: *labels}
      containers:
        - name: replica
          image: wary
          args:
            - wary-start
            - --store=$(STORE)
            - --drain_seconds=20
            - --max_memory_mb=4096
            - --metrics_listen=0.0.0.0:9464
            - --public_metrics
          env:
            - name: STORE
              valueFrom:
                secretKeyRef: {name: wary-database, key: url}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: wary-database, key: password}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          # Half as much again as --max_memory_mb, which counts only the live heap and stops no
          # established session. A limit on the CPU would hold steps back.
          resources:
            requests: {cpu: "2", memory: 6Gi}
            limits: {memory: 6Gi}
          # Metrics are served even while the database is down, when a restart would lose steps.
          startupProbe:
            httpGet: &alive {path: /metrics, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: *alive
            timeoutSeconds: 5
            failureThreshold: 6
          # This only paces rollouts and evictions: the proxies probe for themselves. The delay
          # lets them find a new pod, and its streams return, before the next pod stops.
          readinessProbe:
            initialDelaySeconds: 60
            exec:
              command:
                - wary
                - health
                - --server=127.0.0.1:50051
                - --tls_ca=/credentials/cert.pem
                - --timeout=3
            periodSeconds: 5
            timeoutSeconds: 4
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: key, mountPath: /data, readOnly: true}
            - {name: credentials, mountPath: /credentials, readOnly: true}
            - {name: database, mountPath: /database, readOnly: true}
      volumes:
        - name: key
          secret:
            secretName: wary-credentials
            items: [{key: key.pem, path: key.pem}]
        - name: credentials
          secret:
            secretName: wary-credentials
            items: [{key: cert.pem, path: cert.pem}, {key: token, path: token}]
        # For the files that the URL names, such as the database's authority. libpq refuses a
        # client key that everyone may read, so the mode is 0440: the owner and fsGroup.
        - name: database
          secret: {secretName: wary-database, defaultMode: 288}
---
apiVersion: v1
kind: Service
metadata:
  name: wary-replicas
spec:
  clusterIP: None
  # A replica that is draining, or cut off from the database, still carries streams.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: wary
    app.kubernetes.io/component: replica
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: wary-replica
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: wary
      app.kubernetes.io/component: replica
