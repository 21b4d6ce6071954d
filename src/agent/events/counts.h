/*
 * The sums of a library that only counts.
 *
 * - locks: POSIX and C11 mutexes and conditions, rwlocks and semaphores, when they have to wait.
 *   THREAD_QUEUE_ENQUEUE lock, CALLER; if known, ARG_0 the holder's thread id and LINE where it
 *   took the lock. Then THREAD_QUEUE_SURRENDER lock, or THREAD_QUEUE_EXTRACT after a timeout, a
 *   signal or cancellation.
 * - heap: malloc, calloc, realloc, reallocarray, free and the aligned ones. HEAP_ALLOC address,
 *   LENGTH; HEAP_FREE address.
 * - sockets: read, write, their vector forms, recv*, send*, sendfile and splice, on sockets.
 *   RECV_EXIT or SEND_EXIT descriptor, LENGTH.
 * - threads: pthread_create, thrd_create, and each way to end. THREAD_CREATE thread id, CALLER
 *   where it was created; THREAD_EXIT thread id. The new thread records both.
 *
 * - A wait is billed to the thread that held the lock as the wait began; of several readers, to
 *   one. A wait that is still going on at the end counts too, with the holder of that moment.
 * - A condition wait includes taking the mutex again.
 * - realloc is a free and an allocation. Bytes are those asked for.
 * - Failed calls and MSG_PEEK do not count. A read at the end of a stream does.
 * - A socket is known by the call that made or copied it. Of inherited ones, only those with
 *   numbers under 64 are known.
 */
#ifndef KYMO_AGENT_COUNTS_H
#define KYMO_AGENT_COUNTS_H

#include "agent/events/interpose.h"
#include "format/usage.h"

/* The library's constructor calls this. Counts from before the call are kept. */
void share_counts(enum kymo_event_class event_class);

/* Safe in any thread or signal handler. */
void add_count(unsigned which, uint64_t amount);

#endif
