executable('lab-relay', 'relay.c')
executable('lab-proxy', 'proxy.c')
executable('lab-slow-disk', 'slow_disk.c',
           c_args: '-DFUSE_USE_VERSION=312', dependencies: dependency('fuse3'))
shared_module('lab-slow-client', 'slow_client.c',
              name_prefix: '', c_args: '-U_FILE_OFFSET_BITS', override_options: ['b_sanitize=none'])
shared_module('lab-stepped-clock', 'stepped_clock.c',
              name_prefix: '', override_options: ['b_sanitize=none'])
