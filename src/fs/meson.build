# The filesystems whose traffic can be read. NAME.c defines frame_NAME() and fs_NAME.
# Add to the end, since the fuzzer's seeds choose by position.
protocols = [
  'moosefs',
  'cephfs',
  'glusterfs',
  'nfs',
  'lizardfs',
]

sources += files('advice.c', 'ceph_servers.c', 'fs_type.c')
sources += files('cephfs_advice.c', 'glusterfs_advice.c', 'lizardfs_advice.c', 'moosefs_advice.c',
                 'nfs_advice.c')
protocol_rows = []
protocol_includes = []
foreach name : protocols
  sources += files(name + '.c')
  protocol_rows += f'X(@name@)'
  protocol_includes += f'#include "fs/@name@.c"'
endforeach
configure_file(input: 'protocols.h.in', output: 'protocols.h', configuration: {
  'rows': ' '.join(protocol_rows), 'includes': '\n'.join(protocol_includes)})
