/* As much of HTTP/1.1 as serving files takes. Nothing here touches a socket or knows of fibers. */
#ifndef FILE_SERVER_HTTP_H
#define FILE_SERVER_HTTP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REQUEST_MAX 8192
#define REPLY_HEAD_MAX 256

/* What a client has sent and has had no reply to. */
struct inbox {
    size_t size;
    char bytes[REQUEST_MAX];
};

struct request {
    /* 0, or the status that refuses it. */
    int refusal;
    bool wants_body;
    bool keeps_alive;
    /* Decoded, and without its first slash. */
    char path[1024];
};

struct reply {
    size_t head_size;
    /* The caller closes it. -1 where there is no body. */
    int file;
    int64_t body_size;
    bool keeps_alive;
};

/* Takes the first request out of the inbox. False if more of it must be read first. */
bool take_request(struct inbox *inbox, struct request *request);

/* Opens a name that does not lead out of the folder, by links or otherwise. As open. */
int open_beneath(int folder, const char *path);

/* Opens the file, and writes the reply's status line and headers. */
struct reply begin_reply(int folder, const struct request *request, char head[REPLY_HEAD_MAX]);

#endif
