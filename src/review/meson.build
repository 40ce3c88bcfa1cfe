sources += files(
  'ballot.c',
  'chosen_calls.c',
  'clients.c',
  'fleet.c',
  'look_back.c',
  'review.c',
  'shared_incidents.c',
  'window.c',
)
