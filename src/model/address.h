/*
 * The servers of a run, and the hosts that they are on. Spans refer to both by index, so neither
 * list ever loses an item. Once a run has begun, only the thread that splits its calls uses them.
 */
#pragma once

#include "base/map.h"
#include "base/util.h"
#include "model/cause.h"

#include <netinet/in.h>

#define ADDRESS_TEXT_SIZE 64
#define DAEMON_NAME_SIZE 32

/* IPv4 is held in its mapped form. */
struct address {
    struct in6_addr ip;
    uint16_t port; /* 0 stands for any */
};

/* 10.0.0.2, 10.0.0.2:9421, 2001:db8::2 or [2001:db8::2]:6800 */
int address_parse(const char *text, struct address *address);
void address_show(const struct address *address, char text[ADDRESS_TEXT_SIZE]);

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

union socket_address socket_address(const struct in6_addr *ip, uint16_t port, uint32_t interface);

struct server {
    struct address address;
    char name[ADDRESS_TEXT_SIZE];
    char daemon[DAEMON_NAME_SIZE]; /* such as osd.3, if its traffic has told; or empty */
    uint32_t host;
    /* The user's word, which never changes; or else what the wire last reported as a SPAN_ROLE. */
    enum role role;
    bool role_named;
};

struct named_role {
    struct address address;
    enum role role;
};

struct servers {
    TABLE(struct server) list;
    TABLE(struct in6_addr) hosts;
    VECTOR(struct named_role) named;
};

/* Finds or adds. */
uint32_t servers_index(struct servers *servers, const struct address *address);
bool servers_find_host(const struct servers *servers, const struct in6_addr *ip, uint32_t *host);
void servers_free(struct servers *servers);
