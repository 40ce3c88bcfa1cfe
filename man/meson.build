scdoc = find_program('scdoc', required: get_option('man'))
if scdoc.found()
  foreach page : ['fsprism.1', 'fsprism-agent.1', 'fsprism-bench.1', 'fsprism-compare.1',
                  'fsprism-doctor.1', 'fsprism-mount.1', 'fsprism-replay.1', 'fsprism-report.1',
                  'fsprism-run.1', 'fsprism-sweep.1', 'fsprism-top.1', 'fsprism-trace.1',
                  'fsprism-json.5', 'fsprism-metrics.5', 'fsprism-recording.5']
    custom_target(page, input: page + '.scd', output: page, command: scdoc, feed: true,
                  capture: true, install: true,
                  install_dir: get_option('mandir') / 'man' + page.split('.')[1])
  endforeach
endif
