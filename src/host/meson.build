sources += files(
  'census.c',
  'cgroup_owner.c',
  'cgroups.c',
  'client.c',
  'cpu_limit.c',
  'daemon.c',
  'mounts.c',
  'namespaces.c',
  'node.c',
  'pod.c',
  'target.c',
  'workloads.c',
)
