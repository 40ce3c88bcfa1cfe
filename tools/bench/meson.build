executable('bench-ops', 'ops.c', dependencies: dependency('threads'))
executable('bench-site', 'site.c', dependencies: core,
           include_directories: include_directories('../../tests/unit'))
