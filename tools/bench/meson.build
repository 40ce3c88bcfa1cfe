executable('bench-ops', 'ops.c', dependencies: dependency('threads'))
