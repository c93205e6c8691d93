# For KEDA. The higher trigger wins: the plan leads, and CPU is the backup.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: matchday-api }
spec:
  scaleTargetRef: { name: matchday-api }
  minReplicaCount: 2
  maxReplicaCount: 200
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        query: max(matchday_planned_api_processes)
        threshold: "1"
        ignoreNullValues: "false" # With no plan to read, keep what is running.
    - type: cpu
      metricType: Utilization
      metadata: { value: "70" }
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: matchday-worker }
spec:
  scaleTargetRef: { name: matchday-worker }
  minReplicaCount: 2
  maxReplicaCount: 20
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        query: max(matchday_planned_workers)
        threshold: "1"
        ignoreNullValues: "false" # With no plan to read, keep what is running.
    - type: cpu
      metricType: Utilization
      metadata: { value: "70" }
