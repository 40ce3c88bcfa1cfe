scdoc = find_program('scdoc', required: get_option('man'))
if scdoc.found()
  foreach page : ['fsprism.1', 'fsprism-json.5', 'fsprism-recording.5']
    custom_target(page, input: page + '.scd', output: page, command: scdoc, feed: true,
                  capture: true, install: true,
                  install_dir: get_option('mandir') / 'man' + page.split('.')[1])
  endforeach
endif
