cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  foreach name : ['echo_turns', 'flight_recorder', 'folder', 'large_site',
                  'advice', 'agent_peers', 'agent_recovery', 'agent_stages', 'agent_stream',
                  'capture', 'causes', 'client', 'comparison', 'events', 'findings', 'fleet', 'fs',
                  'histogram', 'inbox', 'incidents', 'kernel_client', 'ledger', 'live_recording',
                  'map', 'metrics', 'network', 'parsers', 'recording', 'recovery_cause', 'replay',
                  'server_report', 'span_ring', 'spells', 'split', 'unseen', 'when', 'windows', 'wire', 'workload',
                  'workload_names']
    test(name, executable('test-' + name, 'test_' + name + '.c', dependencies: [core, cmocka]),
         workdir: meson.project_source_root() / 'tests', timeout: 120)
  endforeach
endif
