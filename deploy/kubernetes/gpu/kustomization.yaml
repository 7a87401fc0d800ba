apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
images:
  - {name: registry.example/gm-worker, newTag: 0.1.0-cuda}
configMapGenerator:
  - {name: gm-worker, behavior: merge, literals: [GM_WORKER_DEVICE=cuda]}
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: gm-worker
      spec:
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                resources:
                  requests: {memory: 3Gi}
                  limits: {memory: 4Gi, nvidia.com/gpu: 1}
