apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, disruption-budget.yaml, scaling.yaml]
images:
  - {name: gm-worker, newName: registry.example/gm-worker, newTag: 0.2.0}
configMapGenerator:
  - name: gm-worker
    literals:
      - GM_WORKER_BROKERS=kafka.kafka.svc:9092
      - GM_WORKER_INPUT_TOPIC=posts
      - GM_WORKER_OUTPUT_TOPIC=tagged
      - GM_WORKER_GROUP=gm-worker.tagged
