sources += files(
  'bench.c',
  'operations.c',
  'rank.c',
  'world.c',
)
