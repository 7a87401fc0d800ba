apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
configMapGenerator:
  - {name: gm-worker, behavior: merge, literals: [GM_WORKER_DEVICE=cuda]}
# Adds "-cuda" to whatever image the base names. An index past the end appends.
replacements:
  - source: {kind: ConfigMap, fieldPath: data.GM_WORKER_DEVICE}
    targets:
      - select: {kind: Deployment}
        fieldPaths: ["spec.template.spec.containers.[name=worker].image"]
        options: {delimiter: "-", index: 99}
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
                volumeMounts:
                  - {name: triton, mountPath: /var/cache/triton}
            volumes:
              - {name: triton, emptyDir: {sizeLimit: 1Gi}}
