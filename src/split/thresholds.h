/*
 * Every threshold of the split, with its reason. The rules themselves hold no bare numbers. Those
 * that turn packets into requests are in wire/thresholds.h. A name that ends in _DIVISOR divides
 * the length that its comment names.
 */
#pragma once

#include "base/clock.h"

/* Sleeps */

/*
 * A sleep that another thread ends is taken for a lock up to this length, since locks are held
 * briefly. A longer one is more likely a wait for something that the probes cannot see.
 */
#define LONGEST_LOCK_WAIT (2 * MILLISECOND)

/*
 * The same for handing a request and its reply between the client's threads, plus a share of the
 * time that the requests took, since a large one has to be copied.
 */
#define LONGEST_HAND_OVER (2 * MILLISECOND)

/* A thread can run this long without losing its CPU, while read-ahead that it began goes on. */
#define SHORTEST_UNSEEN_SLEEP (10 * MILLISECOND)
#define HAND_OVER_DIVISOR 10

/*
 * On a busy host both limits grow by this many times the longest wait for a CPU that was seen
 * meanwhile: up to this many threads have to run in turn. Only the latest sleeps are looked at.
 */
#define THREADS_IN_A_HAND_OVER 4
#define MOST_SLEEPS_SEARCHED 256

/* The kernel pauses a writer for at most this long, and writeback makes progress within it. */
#define LONGEST_THROTTLE (200 * MILLISECOND)

/*
 * A reply can have ended a sleep if it came at most this long before, plus a share of the sleep.
 * Another of the client's threads must read the reply first, and may have to wait for a CPU.
 */
#define LONGEST_WAKE_UP (2 * MILLISECOND)
#define WAKE_UP_DIVISOR 10

/*
 * The sleep must also have lasted this share of the request. A short wait for a mutex often spans
 * the reply to a long request of some other thread.
 */
#define WAKING_REQUEST_DIVISOR 2

/*
 * Once other requests explain this share of a sleep, the reply that ended it gets none of the
 * rest. The sleep was for those, and the rest is the client's work between them.
 */
#define EXPLAINED_SLEEP_DIVISOR 2

/*
 * While a call is in the FUSE queue, its handler may answer others. Up to the first number of them
 * count as the handler's time, and more are followed one by one. Beyond the second number only a
 * sample is, which is about as much work, and right to within one part in the third.
 */
#define LONGEST_SHORT_QUEUE 3
#define LONGEST_FOLLOWED_QUEUE 32
#define QUEUE_SAMPLES 8

/* Kernel clients */

/*
 * A request fits a sleep if their starts and their ends are in all at most this far apart, plus a
 * share of the sleep. A work queue stands between the caller and the socket in both directions.
 */
#define LONGEST_MISFIT (2 * MILLISECOND)
#define MISFIT_DIVISOR 2

/* The best fit is an estimate unless the next best is this many times as far off. */
#define CLEAR_FIT_FACTOR 2

/* A buffered asynchronous call that is over sooner is taken to be served from the page cache. */
#define LONGEST_CACHED_CALL (200 * MICROSECOND)

/* Outages */

/* Clients work on while one server is down, so shorter sleeps are not put down to an outage. */
#define SHORTEST_OUTAGE_WAIT (100 * MILLISECOND)

/*
 * A client that still needs a server tries it again within this time. A wait that begins longer
 * after the last refusal is not for that server, which may have been taken away for good.
 */
#define LONGEST_RETRY (10 * SECOND)

/* Requests that are held back or parked */

/* A shorter gap before a request is the client's own work, whatever map has come meanwhile. */
#define SHORTEST_HOLD (10 * MILLISECOND)

/* The usual length of a request is a mean over about this many. */
#define USUAL_MEMORY 8

/* No shorter request has stalled. The wire reports every longer one ahead of its turn. */
#define SHORTEST_STALL (100 * MILLISECOND)

/* Beyond that, a request has stalled at this many times the usual length, or at this. */
#define STALL_FACTOR 8
#define SURE_STALL SECOND

/* Two stalls had one cause if they ended within SHORTEST_STALL, plus a share of their length. */
#define SAME_END_DIVISOR 10

/* Unless this many other stalls ended in the first half of the wait, and did not end that. */
#define MANY_STALLS 32

/* A lock was contended if its request took this many times the usual length, and this much more. */
#define CONTENDED_FACTOR 3
#define SHORTEST_CONTENTION MILLISECOND

/* A server that was stopped for all but this share of the request spent that on catching up. */
#define CONTENTION_DIVISOR 20

/* A server was running if other messages broke its silence, by this share of the request. */
#define BROKEN_SILENCE_DIVISOR 4

/* Round trips */

/* The median of this many samples follows a change after three of them, and ignores two spikes. */
#define NEAREST_SAMPLES 5

/* This many echoes in a row seldom agree by chance, where the network has spikes or jitter. */
#define ECHOES_OF_A_LEVEL 3

/* Fewer samples cannot outvote a first handshake, which may have waited for ARP as well. */
#define FEWEST_SAMPLES 3

/* A sample this near in time describes the path as it is, even if many hosts share the echoes. */
#define FRESH_SAMPLE (2 * SECOND)

/* Up to this age a sample is still better than none, but it makes the division an estimate. */
#define STALE_SAMPLE (30 * SECOND)

/* Among hundreds of hosts, one's turn for an echo can take longer: up to this for each of them. */
#define STALE_SAMPLE_A_HOST (150 * MILLISECOND)

/* ACKs can give thousands of samples a second, which would push out those that calls still need. */
#define PASSIVE_SAMPLE_SPACING (20 * MILLISECOND)

/* For each host. At the spacing above, that is a little more than FRESH_SAMPLE. */
#define ROUND_TRIP_SAMPLES 128

/* A path's spikes and queues are remembered this long. One host gets about 128 echoes in it. */
#define RECENT_PATH (6 * SECOND)

/*
 * The shortest echo of this time met no queue. It is longer than two of PEER_CLOCK_PERIOD, or a
 * path that became slower would count once in the echoes and again in the timestamps.
 */
#define RECENT_FLOOR (3 * SECOND)

/*
 * Echoes that differ by no more than this share of the round trip agree, and a request that is no
 * more overdue is the server's. Interrupts and idle CPUs at the two ends add the fixed amount.
 */
#define NOISE_DIVISOR 8
#define LEAST_NOISE (100 * MICROSECOND)

/* A TCP timestamp counts milliseconds, so a reply may be this much less late than it seems. */
#define TIMESTAMP_DOUBT (MILLISECOND / 2)

/* A reply that is this many times as late as the mean met a spike. Even jitter makes at most twice.
 */
#define UNUSUAL_LATENESS_FACTOR 3

/* Linux delays an ACK by 200 ms at the most. A request that goes longer without one may not be
 * there. */
#define LONGEST_ACK_DELAY (250 * MILLISECOND)

/* The echoes are a sample, so the network can explain this share more than their spread. */
#define SPREAD_MARGIN_DIVISOR 2

/*
 * A server's least time is taken from one or two of RECENT_FLOOR, so that a queue that the floor
 * does not have in it cannot pass for the server's. Among fewer requests than this, all may have
 * met one.
 */
#define FEWEST_REQUESTS 4

/* One or two echoes may have met a hiccup of their own, so they speak for no other request. */
#define FEWEST_VOTERS 2.5

/* A request is an estimate if a sample decided more of it than a TCP timestamp could have shown. */
#define NOTABLE_INFERENCE MILLISECOND

/* A server's time is stated if it is known to within the echoes' noise, or this share of itself. */
#define TOLERATED_DOUBT_DIVISOR 4

/* Agents */

/* Once an agent has named the stages of this share of a stall, no inference is drawn from it. */
#define SEEN_INSIDE_DIVISOR 2

/* Enough for all requests of the history, with their hops, at a few stages each. */
#define VISITS_KEPT ((size_t)2 * HISTORY_SIZE)
#define STAGES_A_VISIT 4 /* on average */

/* No further hop is followed for a request with this many stages. */
#define MOST_PLACED_STAGES 128

/* Symptoms */

/* Not even a hard disk with a long queue keeps one request this long. */
#define SHORTEST_FREEZE (500 * MILLISECOND)

/* An SSD's flush, or a hop between two servers, is over sooner. A queue of one or two is, too. */
#define SHORTEST_SLOW_STAGE (3 * MILLISECOND)
#define SHORTEST_QUEUE MILLISECOND

/* A stage that takes less than this share of its call says nothing of why that was slow. */
#define MINOR_STAGE_DIVISOR 100

/* Interrupts and idle CPUs at the two ends hold a packet up for less. */
#define SHORTEST_SPIKE MILLISECOND

/* A shorter wait for a CPU is the waker finishing its turn, and no competition. */
#define SHORTEST_TIME_SLICE (500 * MICROSECOND)

/* No tunnel's MTU is below the first. The second is TCP's payload in an Ethernet frame. */
#define LARGEST_SMALL_PACKET 1000
#define FULL_PACKET 1448

/* A smaller request leaves in one burst, whatever the link's rate. */
#define SMALLEST_BULK 16384

/* A slow server is prompt now and then, as from its cache. This long a lull ends its spell. */
#define LONGEST_LULL SECOND

/* A server lags at this many times its peers' time, or its own best, and this much longer. */
#define PEER_LAG_FACTOR 3
#define OWN_LAG_FACTOR 8
#define LEAST_LAG MILLISECOND

/* A pace is a mean over about this many requests. */
#define PACE_MEMORY 4

/* Requests take a steady time if one differs from the next by less than this share of it. */
#define STEADY_SWING_DIVISOR 5

/* An inode goes back and forth if it is recalled this often, with no longer pause than this. */
#define FEWEST_RECALLS 3
#define LONGEST_TRUCE (3 * SECOND)
#define CONTEST_SLOTS 4093

/* A walk visits this many names, and reads, makes or removes at most this share of them. */
#define FEWEST_VISITS 100
#define OTHER_WORK_DIVISOR 4

/* A cache that admins would accept could have answered a question that comes again this soon. */
#define LONGEST_REPEAT (60 * SECOND)

/* A file's first few syncs, reads or writes show no habit. */
#define FEWEST_REPEATS 4

/* Below these sizes, a call costs about what one of twice the size would. */
#define LARGEST_SMALL_SYNC 65536
#define LARGEST_SMALL_IO 8192
#define LARGEST_TINY_IO 1024
#define SMALL_IO_PAGE UINT64_C(4096)

/* Counting */

/* A call is not said to have been served locally if this share of it is unknown. */
#define LOCAL_CALL_DIVISOR 2

/* A smaller reply from a data server is a status, and holds not even a sector of a file. */
#define SMALLEST_DATA_REPLY 512

/* A call that has taken this long is listed as still waiting. Few healthy ones do. */
#define SPLITTER_STUCK_AFTER SECOND

/* A request is younger than its call, and must be known by the time that the call is listed. */
#define SPLITTER_UNANSWERED_AFTER (SPLITTER_STUCK_AFTER / 2)

/* Waiting calls and unanswered requests are listed one after the other, each second. */
#define SAME_LISTING (200 * MILLISECOND)

/* Cost */

/* Spans of each kind. It bounds the memory, and how far back a long call can be explained. */
#define HISTORY_SIZE 65536

/*
 * Thousands of calls in flight fill that within one call's life. A history then grows until it
 * covers this many times the mean call, but to no more than the second number.
 */
#define CALLS_REACHED 8
#define LARGEST_HISTORY ((size_t)16 * HISTORY_SIZE)

/* That mean is over about this many calls, and a call that was stuck counts for no more than so. */
#define CALL_MEMORY 4096
#define LONGEST_USUAL_CALL (10 * SECOND)

/*
 * With --all, a mount keeps what its calls can still need. Whatever their age, it keeps this many
 * spans of each kind, this many of the rare kinds, which bear on much later calls, and visits.
 */
#define FEWEST_SPANS 128
#define FEWEST_RARE_SPANS 1024
#define FEWEST_VISITS_KEPT 512

/* For each server. A role changes only when another daemon takes the address, which is rare. */
#define ROLES_KEPT 4

/* Keys share a chain as often as this allows, which costs time but changes no result. */
#define SPANS_A_CHAIN 2

/*
 * Once a search has passed this many later spans on a chain, it tries to find its place by time.
 * Spans that lie side by side are so many times quicker to look at.
 */
#define FEWEST_SPANS_PASSED 4
#define SCANNED_FOR_EACH_PASSED 8
