# A job that outlasts the grace period is taken over by another worker.
apiVersion: apps/v1
kind: Deployment
metadata: { name: matchday-worker }
spec:
  selector:
    matchLabels: { app: matchday, role: worker }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  template:
    metadata:
      labels: { app: matchday, role: worker }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9100" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # They would set MATCHDAY_ variables of their own.
      terminationGracePeriodSeconds: 300
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      volumes: [{ name: tmp, emptyDir: {} }]
      containers:
        - name: worker
          image: matchday
          args: [worker]
          envFrom: [{ configMapRef: { name: matchday } }, { secretRef: { name: matchday } }]
          env:
            # Required: without them each pod would keep data to itself.
            - name: MATCHDAY_DATABASE_URL
              valueFrom: { secretKeyRef: { name: matchday, key: MATCHDAY_DATABASE_URL } }
            - name: MATCHDAY_VALKEY_URL
              valueFrom: { secretKeyRef: { name: matchday, key: MATCHDAY_VALKEY_URL } }
            - name: MATCHDAY_STORE_URL
              valueFrom: { secretKeyRef: { name: matchday, key: MATCHDAY_STORE_URL } }
          volumeMounts: [{ name: tmp, mountPath: /tmp }]
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          ports: [{ name: metrics, containerPort: 9100 }]
          resources:
            requests: { cpu: "1", memory: 2Gi }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
