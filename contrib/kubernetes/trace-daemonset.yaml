# Records every network filesystem on every node, and serves the metrics. Set the image. To look back:
#   kubectl exec POD -- fsprism report /var/log/fsprism/all --from -1h
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: fsprism-trace
spec:
  selector:
    matchLabels: {app: fsprism-trace}
  template:
    metadata:
      labels: {app: fsprism-trace}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9750"}
    spec:
      hostPID: true # so /proc/1/root is the node's own view, with the names of its pods
      containers:
        - name: fsprism
          image: fsprism:0.1.0
          # The final report would put the paths of all pods into the log.
          args: [trace, --all, --record, /var/log/fsprism/all, --retain, 24h,
                 --metrics, "0.0.0.0:9750", --output, /dev/null]
          securityContext:
            privileged: true
          ports:
            - {name: metrics, containerPort: 9750}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 256Mi}
          volumeMounts:
            - {name: recordings, mountPath: /var/log/fsprism}
      volumes:
        - name: recordings # on the node, so that they outlast the pod
          hostPath: {path: /var/log/fsprism, type: DirectoryOrCreate}
