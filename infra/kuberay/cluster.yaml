# A head that runs jobs and calls hosted judges, and GPU workers that exist only while a job
# needs them. Put your registry in the two images. docs/clusters.md makes the secrets.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: evalcluster
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token
    secretName: evalcluster-ray
  enableInTreeAutoscaling: true
  autoscalerOptions:
    idleTimeoutSeconds: 300
    securityContext: &restricted
      allowPrivilegeEscalation: false
      capabilities: { drop: [ALL] }
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams: {}
    template:
      spec:
        securityContext: &user
          runAsNonRoot: true
          runAsUser: 1000
          fsGroup: 1000
          seccompProfile: { type: RuntimeDefault }
        containers:
          - name: ray-head
            image: registry.example.com/evalcluster:cpu
            securityContext: *restricted
            envFrom: &secrets
              - secretRef: { name: evalcluster-keys }
            env:
              - { name: EVALCLUSTER_METRICS, value: "0.0.0.0:9464" }
            ports:
              - { name: gcs-server, containerPort: 6379 }
              - { name: dashboard, containerPort: 8265 }
              - { name: evalcluster, containerPort: 9464 }
            resources:
              requests: { cpu: "4", memory: 16Gi }
              limits: { cpu: "4", memory: 16Gi }
            volumeMounts:
              - { name: study, mountPath: /study, readOnly: true }
        volumes:
          # For judge.yaml and drift.yaml; `evalcluster submit` brings its own study.
          - name: study
            configMap: { name: evalcluster-study, optional: true }
  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          securityContext: *user
          automountServiceAccountToken: false
          tolerations:
            - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
          containers:
            - name: ray-worker
              image: registry.example.com/evalcluster:gpu
              securityContext: *restricted
              envFrom: *secrets
              env:
                - { name: HF_HOME, value: /weights }
              # A judge with gpus = N needs N in one pod.
              resources:
                requests: { cpu: "4", memory: 32Gi, nvidia.com/gpu: 1 }
                limits: { cpu: "4", memory: 32Gi, nvidia.com/gpu: 1 }
              volumeMounts:
                - { name: shared-memory, mountPath: /dev/shm }
                - { name: weights, mountPath: /weights }
          volumes:
            - name: shared-memory
              emptyDir: { medium: Memory }
            # A ReadWriteMany claim here spares each new pod the download.
            - name: weights
              emptyDir: {}
