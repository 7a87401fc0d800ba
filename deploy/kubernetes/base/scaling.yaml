# Needs KEDA. For a secured cluster, add a TriggerAuthentication.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: gm-worker
spec:
  scaleTargetRef: {name: gm-worker}
  minReplicaCount: 1
  maxReplicaCount: 12 # KEDA also stops at the partition count.
  triggers:
    - type: kafka
      metadata:
        bootstrapServersFromEnv: GM_WORKER_BROKERS
        topicFromEnv: GM_WORKER_INPUT_TOPIC
        consumerGroupFromEnv: GM_WORKER_GROUP
        offsetResetPolicy: earliest
        lagThreshold: "200000" # About two seconds of one worker; KEDA's default of 10 is far too low.
        activationLagThreshold: "100" # At least the partition count.
