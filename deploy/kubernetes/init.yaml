# Creates or migrates the databases. Until it has, new pods refuse to start.
apiVersion: batch/v1
kind: Job
metadata: { name: matchday-init }
spec:
  ttlSecondsAfterFinished: 60 # So that the next release can run it again.
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # They would set MATCHDAY_ variables of their own.
      restartPolicy: OnFailure
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      volumes: [{ name: tmp, emptyDir: {} }]
      containers:
        - name: init
          image: matchday
          args: [init]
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
