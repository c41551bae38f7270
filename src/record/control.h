/* The channel by which `spent control` steers a live run: a socket with no file, named after the recording's inode. */
#pragma once

#include "base/error.h"

enum control_action {
    CONTROL_PAUSE,
    CONTROL_RESUME,
    CONTROL_STOP,
    CONTROL_MARK,
    CONTROL_STATUS,
};

struct control_request {
    u32 action;
    char name[252]; /* Of a mark. */
};

struct control_reply {
    u64 elapsed_ns;
    u32 paused;
};

/* Returns a descriptor that is readable when a request comes, or -1. */
int control_listen(int recording_fd);

/*
 * Takes one request from root or the recording's owner, and returns the connection, on which the client then waits
 * for control_answer(). Or returns -1.
 */
int control_accept(int listener, int recording_fd, struct control_request *request);
void control_answer(int connection, struct control_reply reply);

MUST_USE struct error *control_send(const char *path, const struct control_request *request,
                                    struct control_reply *reply);
