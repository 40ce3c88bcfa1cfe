foreach name : ['agent', 'capture', 'folder', 'job', 'recording', 'wire']
  target = 'fuzz_' + name + '.c'
  if get_option('fuzz')
    executable('fuzz-' + name, target, dependencies: core, link_args: '-fsanitize=fuzzer')
  elif cmocka.found()
    test('fuzz-' + name, executable('fuzz-' + name, target, 'replay_inputs.c', dependencies: core),
         args: meson.current_source_dir() / name)
  endif
endforeach
