#include "server/guard.h"

#include <inttypes.h>
#include <strings.h>
#include <sys/random.h>

#include "base/file.h"

struct error *secret_draw(struct secret *secret)
{
    u64 bits[2];
    if (getrandom(bits, sizeof bits, 0) != sizeof bits)
        return error_errno("cannot draw a secret");
    snprintf(secret->text, sizeof secret->text, "%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
    return NULL;
}

bool secret_matches(const struct secret *secret, const char *given)
{
    if (!given || strlen(given) != sizeof secret->text - 1)
        return false;
    volatile u8 difference = 0;
    for (size_t i = 0; i < sizeof secret->text; i++)
        difference |= (u8)(given[i] ^ secret->text[i]);
    return !difference;
}

bool host_is_loopback(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; host && i < COUNT_OF(names); i++) {
        if (strncasecmp(host, names[i], strlen(names[i])) != 0)
            continue;
        const char *port = host + strlen(names[i]);
        return !*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]);
    }
    return false;
}

bool peer_is_same_user(const struct sockaddr_in *peer, u16 port)
{
    AUTO(vec_free) u8_vec sockets = {0};
    if (!file_read(&sockets, "/proc/net/tcp"))
        return false;

    /* Its line has the local and the remote address, and then 01 for "established". Three fields precede the uid. */
    AUTO(free)
    char *start = text_format(": %08X:%04X %08X:%04X 01 ", peer->sin_addr.s_addr, ntohs(peer->sin_port),
                              htonl(INADDR_LOOPBACK), port);
    const char *line = strstr((const char *)sockets.items, start);
    char uid[16];
    return line && sscanf(line + strlen(start), "%*s %*s %*s %15s", uid) == 1 && strtoul(uid, NULL, 10) == geteuid();
}
