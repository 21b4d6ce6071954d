#include "host/sampler/samples.h"

#include "host/symbols/scripts.h"
#include "host/util/text.h"
#include "host/util/threads.h"
#include "host/util/time_range.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#define SAMPLES_KEPT 48u

#define SERVERS_VARIABLE "DEBUGINFOD_URLS"

struct raw_frames raw_frames_copy(const struct raw_frames *frames)
{
    struct raw_frames copy = {.flags = frames->flags};

    LIST_APPEND(copy.list, frames->list);
    for (size_t i = 0; i < copy.list.count; i++)
        frame_retain(copy.list.items[i].named);
    return copy;
}

void raw_frames_free(struct raw_frames *frames)
{
    for (size_t i = 0; i < frames->list.count; i++)
        frame_release(frames->list.items[i].named);
    free(frames->list.items);
    *frames = (struct raw_frames){0};
}

void raw_sample_free(struct raw_sample *sample)
{
    raw_frames_free(&sample->frames);
    raw_frames_free(&sample->wait.frames);
    free(sample->wait.name);
    peer_search_release(sample->wait.peer);
    free(sample->task);
}

/* Of the two neighbours that stand for the least time, the heavier stands for both. */
static void merge_lightest(struct raw_samples *samples)
{
    struct raw_sample *end = samples->list.items + samples->list.count;
    struct raw_sample *pair = samples->list.items;

    for (struct raw_sample *next = pair + 1; next + 1 < end; next++) {
        if (next[0].weight_ns + next[1].weight_ns < pair[0].weight_ns + pair[1].weight_ns)
            pair = next;
    }

    bool keeps_second = pair[1].weight_ns > pair[0].weight_ns;
    struct raw_sample *dropped = &pair[!keeps_second];

    pair[keeps_second].weight_ns += dropped->weight_ns;
    raw_sample_free(dropped);
    memmove(dropped, dropped + 1, (size_t)(end - dropped - 1) * sizeof *dropped);
    samples->list.count--;
}

void add_raw_sample(struct raw_samples *samples, struct raw_sample sample)
{
    if (sample.frames.list.count == 0) {
        raw_sample_free(&sample);
        return;
    }
    /* A call that a stop has interrupted goes on under this number. */
    if (sample.call == SYS_restart_syscall && samples->list.count != 0 &&
        samples->list.items[samples->list.count - 1].call != NO_CALL)
        sample.call = samples->list.items[samples->list.count - 1].call;
    if (samples->list.count == SAMPLES_KEPT)
        merge_lightest(samples);
    *LIST_ADD(samples->list) = sample;
    samples->taken++;
}

void drop_samples_after(struct raw_samples *samples, uint64_t ns)
{
    while (samples->list.count > 0 && samples->list.items[samples->list.count - 1].taken_ns > ns) {
        raw_sample_free(&samples->list.items[--samples->list.count]);
        samples->taken--;
    }
}

void raw_samples_free(struct raw_samples *samples)
{
    for (size_t i = 0; i < samples->list.count; i++)
        raw_sample_free(&samples->list.items[i]);
    free(samples->list.items);
}

struct naming_job {
    struct stall stall;
    struct raw_samples samples;
    struct naming_job *next;
    bool is_done;
};

struct naming_thread {
    pthread_t id;
    bool has_started;
    /* The value that the environment had for SERVERS_VARIABLE, or NULL. */
    char *servers;
    struct frame_cache frames;

    /* The lock guards the rest, and the condition tells of any change to it or to a job. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct naming_job *first;
    struct naming_job *last;
    bool is_closing;
};

/* Stalls are kept for long and have much the same frames, so each frame is stored once. */
static const struct frame *share_frame(struct frame_cache *shared, const struct frame *frame,
                                       uint32_t flags)
{
    uint64_t key = hash_bytes(frame->hash, &flags, sizeof flags);
    const struct frame *known = cached_frame(shared, key);

    return frame_retain(known != NULL ? known
                                      : cache_frame(shared, key, frame_with_flags(frame, flags)));
}

static const struct stack *name_frames(struct frame_cache *shared, const struct raw_frames *raw)
{
    frame_list frames = {0};

    for (size_t i = 0; i < raw->list.count; i++) {
        const struct raw_frame *frame = &raw->list.items[i];

        if (frame->named != NULL || frame->module == NULL) {
            *LIST_ADD(frames) = frame->named != NULL ? share_frame(shared, frame->named, 0)
                                                     : frame_make_label("[generated code]");
            continue;
        }

        const struct stack *named = module_frames(frame->module, frame->offset, frame->kind);

        for (size_t at = 0; at < named->count; at++)
            *LIST_ADD(frames) = share_frame(shared, named->frames[at], frame->flags);
    }
    return stack_make(frames, raw->flags, 0);
}

/* Of the samples with the stall's cause and call, one of those whose task or wait has the most
 * time. */
static const struct raw_sample *typical_sample(const struct stall *stall,
                                               const struct raw_samples *samples, bool by_wait)
{
    const struct raw_sample *end = samples->list.items + samples->list.count;
    const struct raw_sample *best = NULL;
    uint64_t best_ns = 0;

    for (const struct raw_sample *one = samples->list.items; one != end; one++) {
        uint64_t ns = 1;

        if (by_wait && (one->state != CAUSE_BLOCKED || one->wait.kind == WAIT_NONE ||
                        strcmp(name_call(one->call).text, stall->call.text) != 0))
            continue;
        for (const struct raw_sample *other = samples->list.items; other != end; other++) {
            if (by_wait ? other->wait.kind == one->wait.kind &&
                              is_same_text(other->wait.name, one->wait.name)
                        : is_same_text(other->task, one->task))
                ns += other->weight_ns;
        }
        /* Of those, one from the middle is the least likely to show a thread that starts or ends.
         */
        if (best == NULL || ns > best_ns ||
            (ns == best_ns && one->wait.frames.list.count != 0 &&
             (best->wait.frames.list.count == 0 || end - one > one - samples->list.items))) {
            best = one;
            best_ns = ns;
        }
    }
    return best;
}

static struct wait name_wait(struct frame_cache *shared, const struct raw_wait *raw)
{
    const char *peer = raw->peer != NULL ? peer_address(raw->peer) : NULL;
    struct wait wait = {raw->kind, copy_text(peer != NULL ? peer : raw->name),
                        name_frames(shared, &raw->frames)};

    if (raw->kind != WAIT_LOCK)
        return wait;

    char *variable =
        raw->lock.module != NULL ? module_variable(raw->lock.module, raw->lock.offset) : NULL;
    char *lock = variable != NULL ? variable : format_text("0x%" PRIx64, raw->lock.offset);

    free(wait.name);
    wait.name = format_text("%s%s%s", lock, raw->name != NULL ? ", held by " : "",
                            raw->name != NULL ? raw->name : "");
    free(lock);
    return wait;
}

/*
 * A sleeping thread is easier to catch than a running one. So the samples of each kind are scaled
 * to the time that the kernel's own counts give that kind.
 */
static void name_samples(struct frame_cache *shared, struct stall *stall,
                         const struct raw_samples *samples)
{
    uint64_t blocked_ns = stall->cause_ns[CAUSE_BLOCKED];
    const uint64_t true_ns[2] = {explained_ns(stall) - blocked_ns, blocked_ns};
    uint64_t sampled_ns[2] = {0};

    for (size_t i = 0; i < samples->list.count; i++)
        sampled_ns[samples->list.items[i].state == CAUSE_BLOCKED] +=
            samples->list.items[i].weight_ns;
    for (size_t i = 0; i < samples->list.count; i++) {
        const struct raw_sample *raw = &samples->list.items[i];
        bool is_blocked = raw->state == CAUSE_BLOCKED;
        struct sample sample = {
            share_of(true_ns[is_blocked], raw->weight_ns, sampled_ns[is_blocked]), raw->state,
            is_blocked ? name_call(raw->call) : (struct call_name){""},
            name_frames(shared, &raw->frames)};

        stall_add_sample(stall, sample);
    }
    stall->sample_count = samples->taken;
    choose_typical_stack(stall);
    if (samples->list.count == 0)
        return;

    const struct raw_sample *waiting = typical_sample(stall, samples, true);

    stall->task = copy_text(typical_sample(stall, samples, false)->task);
    if (waiting != NULL)
        stall->waiting_for = name_wait(shared, &waiting->wait);
}

static void *run_jobs(void *argument)
{
    struct naming_thread *thread = argument;

    pthread_mutex_lock(&thread->lock);
    while (!thread->is_closing) {
        struct naming_job *job = thread->first;

        if (job == NULL) {
            pthread_cond_wait(&thread->changed, &thread->lock);
            continue;
        }
        thread->first = job->next;
        pthread_mutex_unlock(&thread->lock);
        name_samples(&thread->frames, &job->stall, &job->samples);
        pthread_mutex_lock(&thread->lock);
        /* Partner: is_naming_done. */
        __atomic_store_n(&job->is_done, true, __ATOMIC_RELEASE);
        pthread_cond_broadcast(&thread->changed);
    }
    pthread_mutex_unlock(&thread->lock);
    return NULL;
}

struct naming_thread *naming_thread_open(void)
{
    struct naming_thread *thread = allocate(1, sizeof *thread);

    *thread = (struct naming_thread){.servers = copy_text(getenv(SERVERS_VARIABLE)),
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .changed = PTHREAD_COND_INITIALIZER};
    /* A debuginfod server can take minutes, and libdw has no other switch for it. */
    unsetenv(SERVERS_VARIABLE);
    return thread;
}

void naming_thread_close(struct naming_thread *thread)
{
    pthread_mutex_lock(&thread->lock);
    thread->is_closing = true;
    pthread_cond_broadcast(&thread->changed);
    pthread_mutex_unlock(&thread->lock);
    if (thread->has_started)
        pthread_join(thread->id, NULL);
    if (thread->servers != NULL)
        setenv(SERVERS_VARIABLE, thread->servers, 1);
    free(thread->servers);
    frame_cache_free(&thread->frames);
    free(thread);
}

struct naming_job *start_naming(struct naming_thread *thread, struct stall stall,
                                const struct raw_samples *samples)
{
    struct naming_job *job = allocate(1, sizeof *job);

    *job = (struct naming_job){stall, .samples.taken = samples->taken};
    for (size_t i = 0; i < samples->list.count; i++) {
        struct raw_sample *copy = LIST_ADD(job->samples.list);

        *copy = samples->list.items[i];
        copy->frames = raw_frames_copy(&copy->frames);
        copy->task = copy_text(copy->task);
        copy->wait.frames = raw_frames_copy(&copy->wait.frames);
        copy->wait.name = copy_text(copy->wait.name);
        peer_search_retain(copy->wait.peer);
    }
    if (samples->list.count != 0 && !thread->has_started)
        thread->has_started = start_thread(&thread->id, run_jobs, thread);
    if (samples->list.count == 0 || !thread->has_started) {
        name_samples(&thread->frames, &job->stall, &job->samples);
        job->is_done = true;
        return job;
    }
    pthread_mutex_lock(&thread->lock);
    *(thread->first != NULL ? &thread->last->next : &thread->first) = job;
    thread->last = job;
    pthread_cond_broadcast(&thread->changed);
    pthread_mutex_unlock(&thread->lock);
    return job;
}

bool is_naming_done(const struct naming_job *job)
{
    return __atomic_load_n(&job->is_done, __ATOMIC_ACQUIRE);
}

struct stall collect_stall(struct naming_thread *thread, struct naming_job *job)
{
    pthread_mutex_lock(&thread->lock);
    while (!is_naming_done(job))
        pthread_cond_wait(&thread->changed, &thread->lock);
    pthread_mutex_unlock(&thread->lock);

    struct stall stall = job->stall;

    raw_samples_free(&job->samples);
    free(job);
    return stall;
}
