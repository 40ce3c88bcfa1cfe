executable('lab-relay', 'relay.c')
executable('lab-proxy', 'proxy.c')
shared_module('lab-slow-client', 'slow_client.c',
              name_prefix: '', c_args: '-U_FILE_OFFSET_BITS', override_options: ['b_sanitize=none'])
