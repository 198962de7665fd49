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
    imagePullPolicy: Always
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
            imagePullPolicy: Always # each build takes over the tag
            securityContext: *restricted
            envFrom: &secrets
              - secretRef: { name: evalcluster-keys }
            env:
              - { name: EVALCLUSTER_METRICS, value: "0.0.0.0:9464" }
              # What the gpu group can grow to: maxReplicas, x, and the GPUs of one pod.
              - { name: EVALCLUSTER_GPU_NODES, value: "8x1" }
            ports:
              - { name: gcs-server, containerPort: 6379 }
              - { name: dashboard, containerPort: 8265 }
              # Each running job takes one of these.
              - { name: evalcluster, containerPort: 9464 }
              - { name: evalcluster-2, containerPort: 9465 }
              - { name: evalcluster-3, containerPort: 9466 }
              - { name: evalcluster-4, containerPort: 9467 }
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
      maxReplicas: 8 # also in EVALCLUSTER_GPU_NODES, as are the GPUs below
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
              imagePullPolicy: Always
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
