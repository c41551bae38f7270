#include "record/control.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

enum {
    CLIENT_PATIENCE_MS = 200
};

static struct sockaddr_un address_of(const struct stat *file)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "spent/%llx/%llx",
                   (unsigned long long)file->st_dev, (unsigned long long)file->st_ino);
    return address;
}

int control_listen(int recording_fd)
{
    struct stat file = {0};
    fstat(recording_fd, &file);
    struct sockaddr_un address = address_of(&file);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    cleanup_close(&fd);
    return -1;
}

static bool is_trusted(int connection, int recording_fd)
{
    struct ucred peer;
    struct stat file;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           fstat(recording_fd, &file) == 0 && (peer.uid == 0 || peer.uid == file.st_uid || peer.uid == geteuid());
}

int control_accept(int listener, int recording_fd, struct control_request *request)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0 && is_trusted(fd, recording_fd) &&
        poll(&(struct pollfd){fd, .events = POLLIN}, 1, CLIENT_PATIENCE_MS) > 0 &&
        recv(fd, request, sizeof *request, 0) == sizeof *request) {
        request->name[sizeof request->name - 1] = '\0';
        return fd;
    }
    cleanup_close(&fd);
    return -1;
}

void control_answer(int connection, struct control_reply reply)
{
    send(connection, &reply, sizeof reply, MSG_NOSIGNAL);
    cleanup_close(&connection);
}

struct error *control_send(const char *path, const struct control_request *request, struct control_reply *reply)
{
    struct stat file;
    if (stat(path, &file) < 0)
        return error_errno("cannot find %s", path);
    struct sockaddr_un address = address_of(&file);
    AUTO(close) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return errno == ECONNREFUSED ? error_new("%s is not being recorded now; name the file of a live run", path)
                                     : error_errno("cannot reach the recorder of %s", path);
    if (send(fd, request, sizeof *request, MSG_NOSIGNAL) < 0 || recv(fd, reply, sizeof *reply, 0) != sizeof *reply)
        return error_new("the recorder of %s did not answer; it may have ended, or belong to another user", path);
    return NULL;
}
