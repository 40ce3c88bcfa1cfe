sources += files(
  'chosen_calls.c',
  'fleet.c',
  'look_back.c',
  'review.c',
  'window.c',
)
