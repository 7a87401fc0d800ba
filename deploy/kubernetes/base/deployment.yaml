apiVersion: apps/v1
kind: Deployment
metadata:
  name: gm-worker
spec:
  selector:
    matchLabels: {app: gm-worker}
  template:
    metadata:
      labels: {app: gm-worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      # A drain takes well under a second, unless the broker is not answering.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false # They would set variables named GM_WORKER_*.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: gm-worker
          envFrom:
            - configMapRef: {name: gm-worker}
            # GM_WORKER_KAFKA, a KEY=VALUE a line, and GM_WORKER_REDIS.
            - secretRef: {name: gm-worker-secrets, optional: true}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 768Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            - {name: certificates, mountPath: /etc/gm-worker/tls, readOnly: true}
      volumes:
        - {name: scratch, emptyDir: {sizeLimit: 2Gi}}
        - {name: certificates, secret: {secretName: gm-worker-tls, optional: true}}
