# Benchmarks a volume. Set the claim's name and the image, then read `kubectl logs job/fsprism-bench`.
# For counts and latencies without the split, drop hostPID and the securityContext.
apiVersion: batch/v1
kind: Job
metadata:
  name: fsprism-bench
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      hostPID: true # the volume's client runs on the node
      containers:
        - name: fsprism
          image: fsprism:0.1.0
          args: [bench, /volume, --via, direct]
          securityContext:
            privileged: true # for the node's cgroup namespace, where the client's sockets are
          volumeMounts:
            - {name: volume, mountPath: /volume}
      volumes:
        - name: volume
          persistentVolumeClaim:
            claimName: my-claim
