fsprism-agent(1)

# NAME

fsprism-agent - follow requests into the storage daemons of a server

# SYNOPSIS

*fsprism agent* [_option_]...

# DESCRIPTION

Watches the storage daemons of its own network namespace, also those in containers and
those that start later: ceph-mds, ceph-osd, mfsmaster, mfschunkserver, glusterfsd and
ganesha.nfsd. It needs root, and Linux 5.10 with BTF.

Started by a client's *--agent*, it tells that client how long each of its requests was in
the server, and in which stages. It talks on standard input and output, and ends when they
do. From a terminal, or with *--duration* or *--format*, it reports on its own server
instead: each daemon's stages, its busiest clients, and any recovery, scrub or replication.

It listens on no port, holds no key and reads no configuration. Whatever starts it is its
authentication. It changes no setting and writes no file, and the kernel removes its probes
when it ends, even if it is killed. It sends one thing to a daemon: the read-only command
*session ls* to the admin socket of an MDS, for the clients' host names.

# OPTIONS

*--pid* _PID_
	Watch this process, and look for no others. It may be repeated. Of a program that
	fsprism does not know, it reports the use of CPU, run queue and disks.

*--no-uprobes*
	Put no uprobes on Ceph's daemons. They cost a daemon that is short of CPU a part of
	its throughput. Without them, its inner queues, locks and CPU time are *unseen*.

*--duration* _TIME_
	Report on this server after this long. Otherwise Ctrl-C ends it.

*--format* text|json
	The format of that report. *fsprism-json*(5) has its keys.

# THE STREAM

The agent first writes the line "fsprism agent protocol 1 recovery". A client passes over up
to 64 KiB before it, such as a login banner, and gives up an agent that has another number.
The words after the number offer more, and a client need not know them. Then both
ends send frames: a byte for the kind, three little-endian bytes for the length, and a body
of at most 512 KiB. Numbers, changes and columns are as in *fsprism-recording*(5). Times are
nanoseconds. A text ends with a zero byte; a name has at most 95 bytes, and a sentence 1,023.

1, facts
	From the agent, once it is ready and whenever they change: its host's name, the count
	and the names of its daemons, and then a reason and a cure for each thing that it cannot see.

2, failure
	The agent's last frame: a reason and a cure.

3, queries
	From the client, up to 64. Each starts with three 32-bit words: the client's number for
	the connection, the TCP sequence number of the reply, and a fingerprint of the request's
	key, id and size. A number follows, with the server's port above two bits: 2 if a server
	sent the request, and 1 if the server's address differs from the last query's, and so
	follows in 16 bytes. Last come the start, as a change, and the length.

4, answers
	The count of the oldest open queries that it covers, a column of names, and then an
	entry for each request that the agent knows: its place among those queries, the numbers
	of its host and daemon among the names, from 1, and the count of its stages, at most 32.
	A stage is its kind (src/model/visit.h) above one bit, its length, and its culprit's
	number or 0. If the bit is set, a query for the server's own request follows, and how far
	into that the stage begins.

5, dropped
	The count of queries that get no answer, because the client was not reading.

6, loads
	From the agent, each second. For each daemon: its host, name and role; the time that
	has passed; its time on a CPU, in the run queue and at its disks; and the count of its
	clients. For each of those: its name, whether it is the one that asks, and its
	requests, bytes and time.

7, mark
	From the client, with no body. The agent sends its loads so far, and then a mark.

8, loads with recovery
	From the client, with no body, if the greeting has the word "recovery". From then on, the
	agent sends these in place of loads. Each daemon's entry goes on with the messages, bytes
	and time of recovery, of scrubs and of replication; the count, bytes and time of the
	requests that met any of those; and the time that they were held for their objects.

# EXAMPLES

```
sudo fsprism trace /mnt/cephfs --agent 'ssh mds1 sudo fsprism agent'
sudo fsprism agent --duration 10s
```

# SEE ALSO

*fsprism*(1), *fsprism-json*(5)
