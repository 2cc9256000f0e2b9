apiVersion: apps/v1
kind: Deployment
metadata:
  name: utterly
spec:
  # No replicas: the autoscaler owns the count.
  selector:
    matchLabels:
      app.kubernetes.io/name: utterly
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  progressDeadlineSeconds: 1800
  template:
    metadata:
      labels:
        app.kubernetes.io/name: utterly
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8002"
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      containers:
        - name: server
          image: utterly
          args:
            - utterly-start
            - /models
            - --host=0.0.0.0
            - --metrics-host=0.0.0.0 # for Prometheus and the autoscaler
            # A client looks for new replicas only when one of its connections closes.
            - --server-flag=--grpc-max-connection-age=60000
            - --server-flag=--grpc-max-connection-age-grace=120000
          envFrom:
            - secretRef:
                name: utterly # UTTERLY_TOKEN, and UTTERLY_HASH_KEY where it is used
          ports:
            - { name: http, containerPort: 8000 }
            - { name: grpc, containerPort: 8001 }
            - { name: metrics, containerPort: 8002 }
          resources:
            requests: { cpu: "4", memory: 8Gi }
            limits: { nvidia.com/gpu: 1, memory: 8Gi }
          # The ports open once the plans are built and every model has warmed up.
          startupProbe:
            httpGet: { path: /v2/health/ready, port: http }
            periodSeconds: 5
            failureThreshold: 240
          readinessProbe:
            httpGet: { path: /v2/health/ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /v2/health/live, port: http }
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec:
                command: [sleep, "30"] # until the pod has left DNS, whose answers are cached
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: shared-memory, mountPath: /dev/shm }
      volumes:
        - name: shared-memory
          emptyDir: { medium: Memory, sizeLimit: 2Gi }
