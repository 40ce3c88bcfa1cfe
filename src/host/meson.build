sources += files(
  'cgroups.c',
  'client.c',
  'daemon.c',
  'mounts.c',
  'namespaces.c',
  'target.c',
)
