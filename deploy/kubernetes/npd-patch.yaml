# Gives node-problem-detector's own DaemonSet, which is already privileged, what npd-plugin.json needs.
spec:
  template:
    spec:
      initContainers:
        - name: copy-cuwhy
          image: cuwhy-image # it must exist for each node's architecture, or the detector cannot start there
          command: [cp, /usr/local/bin/cuwhy, /cuwhy/]
          volumeMounts:
            - {name: cuwhy, mountPath: /cuwhy}
      containers:
        - name: node-problem-detector
          # Its own limit of 10m would stretch 50 ms of work to 5 s, and the check would time out.
          resources:
            limits: {cpu: 500m, memory: 256Mi}
          env:
            - name: LD_LIBRARY_PATH
              value: /home/kubernetes/bin/nvidia/lib64:/run/nvidia/driver/usr/lib/x86_64-linux-gnu:/run/nvidia/driver/usr/lib64
          terminationMessagePath: /termination-log
          volumeMounts:
            - {name: cuwhy, mountPath: /cuwhy, readOnly: true}
            - {name: cuwhy-plugin, mountPath: /cuwhy-plugin, readOnly: true}
            - {name: cuwhy-host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: cuwhy-dev, mountPath: /dev}
      volumes:
        - {name: cuwhy, emptyDir: {}}
        - {name: cuwhy-plugin, configMap: {name: cuwhy-plugin}}
        - {name: cuwhy-host, hostPath: {path: /}}
        - {name: cuwhy-dev, hostPath: {path: /dev}}
