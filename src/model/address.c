#include "model/address.h"

#include "base/units.h"

#include <arpa/inet.h>

static int parse_ip(const char *text, size_t length, struct in6_addr *ip)
{
    char host[ADDRESS_TEXT_SIZE];
    if (length >= INET6_ADDRSTRLEN)
        return -EINVAL;
    snprintf(host, sizeof(host), "%s%.*s", memchr(text, ':', length) ? "" : "::ffff:", (int)length,
             text);
    return inet_pton(AF_INET6, host, ip) == 1 && (length < 1 || strpbrk(text, ".:")) ? 0 : -EINVAL;
}

int address_parse(const char *text, struct address *address)
{
    const char *end = strchr(text, '\0'), *port = NULL, *colon = strchr(text, ':');
    if (text[0] == '[') {
        end = strchr(++text, ']');
        if (!end || (end[1] && end[1] != ':'))
            return -EINVAL;
        port = end[1] ? end + 2 : NULL;
    } else if (colon && colon == strrchr(text, ':')) {
        end = colon;
        port = colon + 1;
    }
    uint64_t number = 0;
    if (port && (parse_count(port, &number) < 0 || number == 0 || number > UINT16_MAX))
        return -EINVAL;
    address->port = (uint16_t)number;
    return parse_ip(text, (size_t)(end - text), &address->ip);
}

void address_show(const struct address *address, char text[ADDRESS_TEXT_SIZE])
{
    char host[INET6_ADDRSTRLEN];
    bool ipv4 = IN6_IS_ADDR_V4MAPPED(&address->ip);
    inet_ntop(ipv4 ? AF_INET : AF_INET6, address->ip.s6_addr + (ipv4 ? 12 : 0), host, sizeof(host));
    if (address->port)
        snprintf(text, ADDRESS_TEXT_SIZE, ipv4 ? "%s:%u" : "[%s]:%u", host, address->port);
    else
        snprintf(text, ADDRESS_TEXT_SIZE, "%s", host);
}

static bool address_covers(const struct address *pattern, const struct address *address)
{
    return IN6_ARE_ADDR_EQUAL(&pattern->ip, &address->ip) &&
           (!pattern->port || pattern->port == address->port);
}

union socket_address socket_address(const struct in6_addr *ip, uint16_t port, uint32_t interface)
{
    if (IN6_IS_ADDR_V4MAPPED(ip))
        return (union socket_address){.v4 = {AF_INET, htons(port), {ip->s6_addr32[3]}}};
    return (union socket_address){.v6 = {AF_INET6, htons(port), 0, *ip, interface}};
}

static uint64_t key_of(const struct in6_addr *ip, uint16_t port)
{
    return map_key(port, ip, sizeof(*ip));
}

bool servers_find_host(const struct servers *servers, const struct in6_addr *ip, uint32_t *host)
{
    uint32_t number = map_get(&servers->hosts.numbers, key_of(ip, 0));
    *host = number - 1;
    return number;
}

static uint32_t host_index(struct servers *servers, const struct in6_addr *ip)
{
    struct in6_addr *host = TABLE_ROW(servers->hosts, key_of(ip, 0));
    *host = *ip;
    return (uint32_t)(host - servers->hosts.items);
}

uint32_t servers_index(struct servers *servers, const struct address *address)
{
    struct server *server = TABLE_ROW(servers->list, key_of(&address->ip, address->port));
    if (server->name[0])
        return (uint32_t)(server - servers->list.items);
    server->address = *address;
    server->host = host_index(servers, &address->ip);
    address_show(address, server->name);
    FOR_EACH (named, servers->named)
        if (address_covers(&named->address, address) &&
            (named->address.port || !server->role_named)) {
            server->role = named->role;
            server->role_named = true;
        }
    return (uint32_t)servers->list.count - 1;
}

void servers_free(struct servers *servers)
{
    TABLE_FREE(servers->list);
    TABLE_FREE(servers->hosts);
    free(servers->named.items);
    *servers = (struct servers){0};
}
