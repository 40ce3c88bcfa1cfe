cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  foreach name : ['advice', 'causes', 'client',
                  'agent_peers', 'agent_stages', 'agent_stream', 'capture', 'comparison',
                  'events', 'findings', 'fs', 'histogram', 'inbox', 'incidents', 'kernel_client',
                  'ledger', 'live_recording', 'map', 'network', 'parsers', 'recording', 'replay',
                  'server_report', 'span_ring', 'split', 'unseen', 'wire', 'workload']
    test(name, executable('test-' + name, 'test_' + name + '.c', dependencies: [core, cmocka]),
         workdir: meson.project_source_root() / 'tests', timeout: 120)
  endforeach
endif
