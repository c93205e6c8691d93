# See docs/deploy.md. The Secret named matchday, with the servers' URLs, is yours to create.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [init.yaml, api.yaml, worker.yaml, autoscaling.yaml]
images:
  - { name: matchday, newName: your-registry/matchday, newTag: 0.1.0 }
configMapGenerator:
  - name: matchday
    literals:
      - MATCHDAY_METRICS_HOST=0.0.0.0
      - MATCHDAY_METRICS_PORT=9100
      - MATCHDAY_DRAIN_SECONDS=10
      # Narrow this to the addresses of your ingress controller.
      - FORWARDED_ALLOW_IPS=10.0.0.0/8
