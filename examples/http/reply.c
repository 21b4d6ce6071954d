#include "http.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *phrase_of(int status)
{
    switch (status) {
    case 200:
        return "OK";
    case 400:
        return "Bad Request";
    case 404:
        return "Not Found";
    case 413:
        return "Content Too Large";
    case 414:
        return "URI Too Long";
    case 431:
        return "Request Header Fields Too Large";
    case 501:
        return "Not Implemented";
    default:
        return "Service Unavailable";
    }
}

static const char *type_of(const char *path)
{
    static const char *const types[][2] = {
        {".html", "text/html"}, {".txt", "text/plain"},     {".css", "text/css"},
        {".png", "image/png"},  {".js", "text/javascript"}, {".json", "application/json"},
        {".jpg", "image/jpeg"}, {".svg", "image/svg+xml"},
    };
    const char *ending = strrchr(path, '.');

    for (size_t i = 0; ending != NULL && i < sizeof types / sizeof types[0]; i++) {
        if (strcmp(ending, types[i][0]) == 0)
            return types[i][1];
    }
    return "application/octet-stream";
}

int open_beneath(int folder, const char *path)
{
    /* Without O_NONBLOCK, opening a FIFO would wait for its writer. */
    struct open_how how = {.flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS};

    return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

static void close_file(struct reply *reply)
{
    close(reply->file);
    reply->file = -1;
}

/* Returns the status. */
static int find_file(int folder, const char *path, struct reply *reply)
{
    struct stat facts;

    /* Hidden names, such as .git, stay hidden. */
    if (path[0] == '.' || strstr(path, "/.") != NULL)
        return 404;
    if ((reply->file = open_beneath(folder, path)) < 0)
        return errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == EAGAIN ? 503 : 404;
    if (fstat(reply->file, &facts) != 0 || !S_ISREG(facts.st_mode)) {
        close_file(reply);
        return 404;
    }
    reply->body_size = facts.st_size;
    return 200;
}

struct reply begin_reply(int folder, const struct request *request, char head[REPLY_HEAD_MAX])
{
    struct reply reply = {.file = -1};
    int status = request->refusal;

    if (status == 0)
        status = find_file(folder, request->path, &reply);
    reply.keeps_alive = (status == 200 || status == 404) && request->keeps_alive;
    reply.head_size = (size_t)snprintf(
        head, REPLY_HEAD_MAX,
        "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %lld\r\nConnection: %s\r\n\r\n",
        status, phrase_of(status), status == 200 ? type_of(request->path) : "text/plain",
        (long long)reply.body_size, reply.keeps_alive ? "keep-alive" : "close");
    if (status == 200 && !request->wants_body) {
        close_file(&reply);
        reply.body_size = 0;
    }
    return reply;
}
