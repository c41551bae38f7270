#include "server/server.h"

#include <errno.h>
#include <microhttpd.h>
#include <sys/socket.h>

#include "base/embedded.h"
#include "server/api.h"
#include "server/guard.h"

#define MAX_CONNECTIONS 256
#define IDLE_SECONDS 60
#define MAX_REQUEST_BYTES (512 * 1024) /* A list of picked threads can be long. */

struct server {
    int listener; /* The daemon takes it over. */
    struct MHD_Daemon *daemon;
    struct api *api;
    struct secret secret, ticket;
    char *url, *launch_url;
    u16 port;
};

static const char *const headers[][2] = {
    {"Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
                                "font-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
                                "frame-ancestors 'none'; require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
};

/* `location` is where a redirection leads, or NULL. */
static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type, struct bytes body,
                               const char *location)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    if (location)
        MHD_add_response_header(response, MHD_HTTP_HEADER_LOCATION, location);
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *reason)
{
    return respond(connection, status, "text/plain; charset=utf-8", (struct bytes){(const u8 *)reason, strlen(reason)},
                   NULL);
}

static const char *find_argument(void *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

static enum MHD_Result serve_data(const struct server *server, struct MHD_Connection *connection, const char *name)
{
    const struct endpoint *endpoint = endpoint_find(name);
    if (!endpoint)
        return refuse(connection, MHD_HTTP_NOT_FOUND, "There is no such query.");
    AUTO(vec_free) u8_vec body = {0};
    const char *type = NULL;
    AUTO(error_free)
    struct error *error =
        api_answer(server->api, endpoint, (struct arguments){find_argument, connection}, &body, &type);
    if (error)
        return refuse(connection, MHD_HTTP_BAD_REQUEST, error->message);
    return respond(connection, MHD_HTTP_OK, type, (struct bytes){body.items, body.count}, NULL);
}

static bool may_launch(const struct server *server, struct MHD_Connection *connection)
{
    const union MHD_ConnectionInfo *info = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    return secret_matches(&server->ticket, find_argument(connection, "ticket")) && info &&
           peer_is_same_user((const struct sockaddr_in *)info->client_addr, server->port);
}

static enum MHD_Result route(const struct server *server, struct MHD_Connection *connection, const char *path)
{
    /* These are the same for every recording, so they need no secret. */
    if (strcmp(path, "/page.js") == 0)
        return respond(connection, MHD_HTTP_OK, "text/javascript; charset=utf-8", EMBEDDED(page_script), NULL);
    if (strcmp(path, "/page.css") == 0)
        return respond(connection, MHD_HTTP_OK, "text/css; charset=utf-8", EMBEDDED(page_style), NULL);
    if (strcmp(path, "/icon.svg") == 0)
        return respond(connection, MHD_HTTP_OK, "image/svg+xml", EMBEDDED(page_icon), NULL);

    if (strcmp(path, "/launch") == 0 && may_launch(server, connection))
        return respond(connection, MHD_HTTP_SEE_OTHER, "text/plain", (struct bytes){0}, server->url);
    if (!secret_matches(&server->secret, find_argument(connection, "secret")))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "Open the whole address that spent view printed, secret included.");
    if (strcmp(path, "/") == 0)
        return respond(connection, MHD_HTTP_OK, "text/html; charset=utf-8", EMBEDDED(page_html), NULL);
    if (strncmp(path, "/api/", strlen("/api/")) == 0)
        return serve_data(server, connection, path + strlen("/api/"));
    return refuse(connection, MHD_HTTP_NOT_FOUND, "There is no such page.");
}

static enum MHD_Result handle(void *server, struct MHD_Connection *connection, const char *path, const char *method,
                              UNUSED const char *version, UNUSED const char *upload, size_t *upload_size, void **seen)
{
    if (!host_is_loopback(MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST)))
        return refuse(connection, MHD_HTTP_FORBIDDEN, "spent view answers only as 127.0.0.1 or localhost.");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "spent view only reads.");

    /* An answer to the first call, which has only the headers, would close the connection. */
    if (!*seen || *upload_size) {
        *seen = server;
        *upload_size = 0;
        return MHD_YES;
    }
    return route(server, connection, path);
}

static struct error *listen_on_loopback(struct server *server)
{
    int fd = server->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(server->port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0) {
        struct error *error = error_errno("cannot listen on 127.0.0.1:%u", server->port);
        return server->port ? error_advise(error, "leave out --port to get a free one") : error;
    }
    server->port = ntohs(address.sin_port);
    return NULL;
}

struct error *server_start(const struct server_options *options, struct server **started)
{
    AUTO(server_stop) struct server *server = NEW(struct server);
    server->port = options->port;
    TRY(listen_on_loopback(server));
    TRY(secret_draw(&server->secret));
    TRY(secret_draw(&server->ticket));

    server->url = text_format("http://127.0.0.1:%u/?secret=%s", server->port, server->secret.text);
    server->launch_url = text_format("http://127.0.0.1:%u/launch?ticket=%s", server->port, server->ticket.text);
    server->api = api_new(options);

    /* With a thread for each connection, a slow table does not hold up the timeline. */
    server->daemon =
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION, 0, NULL, NULL, handle, server,
                         MHD_OPTION_LISTEN_SOCKET, server->listener, MHD_OPTION_CONNECTION_LIMIT,
                         (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
                         MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_REQUEST_BYTES, MHD_OPTION_END);
    if (!server->daemon)
        return error_errno("cannot start the server");
    *started = TAKE(server);
    return NULL;
}

void server_stop(struct server *server)
{
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    else
        cleanup_close(&server->listener);
    if (server->api)
        api_free(server->api);
    free(server->url);
    free(server->launch_url);
    free(server);
}

u16 server_port(const struct server *server)
{
    return server->port;
}

const char *server_url(const struct server *server)
{
    return server->url;
}

const char *server_launch_url(const struct server *server)
{
    return server->launch_url;
}
