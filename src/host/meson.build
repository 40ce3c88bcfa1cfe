sources += files(
  'cgroups.c',
  'client.c',
  'cpu_limit.c',
  'daemon.c',
  'mounts.c',
  'namespaces.c',
  'target.c',
)
