/*
 * Every threshold by which packets become timed requests, with its reason. Those that divide a
 * call's time are in split/thresholds.h.
 */
#pragma once

#include "base/clock.h"

/* Packets this close left in one go. It is also as far as an ACK may overtake the data before it.
 */
#define SAME_BURST (200 * MICROSECOND)

/* Linux delays an ACK by 40 ms or more, so a sooner one was not delayed and times the network. */
#define SHORTEST_DELAYED_ACK (35 * MILLISECOND)

/*
 * Linux first sends a packet again after 200 ms plus the round trip. Repeated data after a silence
 * within these bounds shows such a timeout, and one lost packet is charged no more than the second.
 * The connection's own round trip is added to that.
 */
#define SHORTEST_TIMEOUT (150 * MILLISECOND)
#define LONGEST_FIRST_TIMEOUT (400 * MILLISECOND)

/* A reply that comes within this share of a stall after its end was held back by the same loss. */
#define RECOVERY_DIVISOR 8

/*
 * A skipped IPv4 packet id shows a loss only after this many came in order, since some senders
 * choose ids at random. A skip of more than the second number is such a choice too.
 */
#define FEWEST_IDS_IN_ORDER 4
#define MOST_IDS_SKIPPED 64

/* Once unreadable exchanges have overlapped, their starts are not trusted for this long. */
#define CROWD_MEMORY (100 * MILLISECOND)

/* A MooseFS chunkserver was seen to read this many later requests before it sent a reply. */
#define MOST_READ_ON 3

/* TCP timestamps of Linux and the BSDs tick at this rate, and none may tick faster (RFC 7323). */
#define PEER_TICK MILLISECOND

/* After this many ticks, a clock that has lost no more than the share below has that rate. */
#define FEWEST_PEER_TICKS 8
#define SLOW_CLOCK_DIVISOR 4

/* A path that has become slower stops making its packets seem late after two of these. */
#define PEER_CLOCK_PERIOD SECOND

/* Two clocks drift apart by less than this share of the time, which is 200 parts in a million. */
#define DRIFT_DIVISOR 5000

/* After a longer silence the path may be another. No queue holds a packet for so long. */
#define LONGEST_PEER_SILENCE (30 * SECOND)

/* The count of ticks starts anew after this many, long before its nanoseconds could overflow. */
#define MOST_PEER_TICKS (INT64_C(1) << 40)

/*
 * A client sends the requests that a map or a backoff held within this time of their release, even
 * on a busy host. If it has to connect first, that takes at most the second.
 */
#define LONGEST_RELEASE (100 * MILLISECOND)
#define LONGEST_GREETING SECOND

/* A MooseFS master sends a NOP after one second of silence. The rest is for its timer and a CPU. */
#define LONGEST_HEARTBEAT (1200 * MILLISECOND)

/* A LizardFS master sends one when its clock's seconds have gone up by three. */
#define LONGEST_SLOW_HEARTBEAT (3200 * MILLISECOND)

/* No request of a healthy cluster takes this long, or leaves its server silent for as long. */
#define LONGEST_HEALTHY_WAIT (100 * MILLISECOND)

/* These bound one connection's memory, whatever was lost and whatever its peer sends. */
#define MOST_PENDING_REQUESTS 65536
#define MOST_ARRIVING_MESSAGES 4096
#define MOST_EARLY_RANGES 256
#define MOST_PARKED_REQUESTS 1024

/* A smaller packet may be a heartbeat, and so no part of a stream of data. */
#define SMALLEST_BULK_PACKET 256
