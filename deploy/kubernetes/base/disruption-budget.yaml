apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gm-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: gm-worker}
