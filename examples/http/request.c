#include "http.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define INDEX "index.html"

/* Cuts the text at the separator, and moves past it. NULL if there is none. */
static char *take_until(char **text, const char *separator)
{
    char *start = *text;
    char *end = start != NULL ? strstr(start, separator) : NULL;

    if (end == NULL)
        return NULL;
    *end = '\0';
    *text = end + strlen(separator);
    return start;
}

/* These return 0, or the status that refuses the request. */

static int read_path(const char *target, struct request *request)
{
    size_t size = 0;

    if (*target++ != '/')
        return 400;
    for (; *target != '\0' && *target != '?'; target++) {
        char letter = *target;

        if (letter == '%') {
            if (!isxdigit((unsigned char)target[1]) || !isxdigit((unsigned char)target[2]))
                return 400;
            letter = (char)strtol((char[]){target[1], target[2], '\0'}, NULL, 16);
            target += 2;
        }
        if (letter == '\0')
            return 400;
        if (size + sizeof INDEX == sizeof request->path)
            return 414;
        request->path[size++] = letter;
    }
    request->path[size] = '\0';
    if (size == 0 || request->path[size - 1] == '/')
        memcpy(request->path + size, INDEX, sizeof INDEX);
    return 0;
}

static int read_headers(char *text, struct request *request)
{
    for (char *value; (value = take_until(&text, "\r\n")) != NULL;) {
        const char *name = take_until(&value, ":");

        if (name == NULL || strpbrk(name, " \t\r\n") != NULL || strpbrk(value, "\r\n") != NULL)
            return 400;
        /* A body that is not read would pass for the next request. */
        if (strcasecmp(name, "Transfer-Encoding") == 0 ||
            (strcasecmp(name, "Content-Length") == 0 && value[strspn(value, " \t0")] != '\0'))
            return 413;
        if (strcasecmp(name, "Connection") == 0)
            request->keeps_alive = strcasestr(value, "close") == NULL &&
                                   (request->keeps_alive || strcasestr(value, "keep-alive"));
    }
    return 0;
}

static int read_request(char *text, struct request *request)
{
    char *version = take_until(&text, "\r\n");
    const char *method = take_until(&version, " ");
    const char *target = take_until(&version, " ");

    if (method == NULL || target == NULL)
        return 400;
    request->keeps_alive = strcmp(version, "HTTP/1.1") == 0;
    if (!request->keeps_alive && strcmp(version, "HTTP/1.0") != 0)
        return 400;
    request->wants_body = strcmp(method, "GET") == 0;
    if (!request->wants_body && strcmp(method, "HEAD") != 0)
        return 501;

    int refusal = read_path(target, request);

    return refusal != 0 ? refusal : read_headers(text, request);
}

bool take_request(struct inbox *inbox, struct request *request)
{
    char *end = memmem(inbox->bytes, inbox->size, "\r\n\r\n", 4);

    if (end == NULL) {
        request->refusal = 431;
        return inbox->size == sizeof inbox->bytes;
    }

    size_t size = (size_t)(end + 4 - inbox->bytes);

    end[2] = '\0';
    request->refusal = strlen(inbox->bytes) == size - 2 ? read_request(inbox->bytes, request) : 400;
    inbox->size -= size;
    memmove(inbox->bytes, inbox->bytes + size, inbox->size);
    return true;
}
