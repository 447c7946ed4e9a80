apiVersion: apps/v1
kind: Deployment
metadata:
  name: wary-proxy
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: wary
      app.kubernetes.io/component: proxy
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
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
          # Pods that a rollout is about to remove do not count.
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: proxy
          image: wary-proxy
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            # HAProxy's resolver uses no search path, so the names are complete.
            - {name: DOMAIN, value: wary-replicas.$(NAMESPACE).svc.cluster.local}
            - {name: WARY_REPLICA_1, value: "wary-replica-0.$(DOMAIN):50051"}
            - {name: WARY_REPLICA_2, value: "wary-replica-1.$(DOMAIN):50051"}
            - {name: WARY_REPLICA_3, value: "wary-replica-2.$(DOMAIN):50051"}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 2Gi}
          # No probe depends on the replicas: without them, a proxy's part is to say so.
          startupProbe:
            httpGet: &alive {path: /alive, port: metrics}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: *alive
            timeoutSeconds: 5
          readinessProbe:
            httpGet: *alive
            periodSeconds: 5
            timeoutSeconds: 4
          lifecycle:
            # The service stops sending connections here before the port closes.
            preStop:
              exec:
                command: [sleep, "5"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/wary, readOnly: true}
            - {name: key, mountPath: /data, readOnly: true}
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - name: config
          configMap: {name: wary-proxy}
        - name: key
          secret:
            secretName: wary-credentials
            items: [{key: key.pem, path: key.pem}]
        - name: credentials
          secret:
            secretName: wary-credentials
            items: [{key: cert.pem, path: cert.pem}]
---
apiVersion: v1
kind: Service
metadata:
  name: wary
spec:
  selector:
    app.kubernetes.io/name: wary
    app.kubernetes.io/component: proxy
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: wary-proxy
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: wary
      app.kubernetes.io/component: proxy
