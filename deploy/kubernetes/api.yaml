# One process a pod, so that the plan's processes are replicas. autoscaling.yaml sets how many.
apiVersion: apps/v1
kind: Deployment
metadata: { name: matchday-api }
spec:
  selector:
    matchLabels: { app: matchday, role: api }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  template:
    metadata:
      labels: { app: matchday, role: api }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9100" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # They would set MATCHDAY_ variables of their own.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      volumes: [{ name: tmp, emptyDir: {} }]
      containers:
        - name: api
          image: matchday
          args: [serve, --host, 0.0.0.0, --processes, "1", --no-worker]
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
          ports: [{ name: http, containerPort: 8000 }, { name: metrics, containerPort: 9100 }]
          resources:
            requests: { cpu: "1", memory: 1536Mi }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 3
            timeoutSeconds: 5
---
apiVersion: v1
kind: Service
metadata: { name: matchday }
spec:
  selector: { app: matchday, role: api }
  ports: [{ name: http, port: 80, targetPort: http }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: matchday-api }
spec:
  maxUnavailable: 10%
  selector:
    matchLabels: { app: matchday, role: api }
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: { name: matchday }
spec:
  tls: [{ hosts: [play.example.com], secretName: matchday-tls }]
  rules:
    - host: play.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: { service: { name: matchday, port: { name: http } } }
