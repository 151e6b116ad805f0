# Checks each GPU node every five minutes, for node_exporter's textfile collector. It claims no GPU.
apiVersion: v1
kind: Namespace
metadata:
  name: cuwhy
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cuwhy
  namespace: cuwhy
spec:
  selector:
    matchLabels: {app: cuwhy}
  template:
    metadata:
      labels: {app: cuwhy}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: nvidia.com/gpu.present, operator: In, values: ["true"]}]
              - matchExpressions: [{key: cloud.google.com/gke-accelerator, operator: Exists}]
      nodeSelector: {kubernetes.io/arch: amd64} # the program in the image is for x86-64
      tolerations:
        - operator: Exists # a tainted node is the one that most needs a check
      automountServiceAccountToken: false
      hostPID: true # NVML hides the processes of other PID namespaces
      terminationGracePeriodSeconds: 1
      containers:
        - name: cuwhy
          image: cuwhy-image
          command:
            - sh
            - -c
            - while :; do cuwhy --root /host --passive --format prometheus --output /textfile/cuwhy.prom; sleep 300; done
          env:
            # Inside /host: where GKE and the GPU Operator keep the driver. A packaged one is found without this.
            - name: LD_LIBRARY_PATH
              value: /home/kubernetes/bin/nvidia/lib64:/run/nvidia/driver/usr/lib/x86_64-linux-gnu:/run/nvidia/driver/usr/lib64
          securityContext:
            privileged: true # nothing less lets a pod open /dev/kmsg, or a GPU that it was not given
            runAsUser: 0
            readOnlyRootFilesystem: true
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 256Mi}
          terminationMessagePath: /termination-log # not in the node's /dev
          volumeMounts:
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: dev, mountPath: /dev} # NVML opens these, and the driver may make them after this pod starts
            - {name: textfile, mountPath: /textfile}
      volumes:
        - {name: host, hostPath: {path: /}}
        - {name: dev, hostPath: {path: /dev}}
        - {name: textfile, hostPath: {path: /var/lib/prometheus/node-exporter, type: DirectoryOrCreate}}
