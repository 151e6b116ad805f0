# Stops a pod whose CUDA cannot work, with the cause in the termination message.
apiVersion: v1
kind: Pod
metadata:
  name: cuwhy-example
spec:
  restartPolicy: Never
  volumes:
    - {name: cuwhy, emptyDir: {}}
  initContainers:
    - name: copy-cuwhy
      image: cuwhy-image
      command: [cp, /usr/local/bin/cuwhy, /cuwhy/]
      volumeMounts:
        - {name: cuwhy, mountPath: /cuwhy}
    # The application's own image, variables and GPU limit, since those are what is being checked.
    - name: cuwhy
      image: application-image
      # Only an error stops the pod. A check with no answer, or one that cannot start, leaves no message.
      command: [sh, -c, "/cuwhy/cuwhy --termination-log /dev/termination-log || [ ! -s /dev/termination-log ]"]
      resources:
        limits: {nvidia.com/gpu: 1}
      volumeMounts:
        - {name: cuwhy, mountPath: /cuwhy, readOnly: true}
  containers:
    - name: application
      image: application-image
      resources:
        limits: {nvidia.com/gpu: 1}
