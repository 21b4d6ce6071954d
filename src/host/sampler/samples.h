/* A run's samples while they are still addresses, and the thread that names them. */
#ifndef KYMO_HOST_SAMPLER_SAMPLES_H
#define KYMO_HOST_SAMPLER_SAMPLES_H

#include "host/proc/sockets.h"
#include "host/symbols/code_map.h"

struct raw_frame {
    /* NULL for code that was made at run time. */
    struct module *module;
    uint64_t offset;
    enum address_kind kind;
    /* Of enum frame_flag, to be added to the frames that the module gives. */
    uint32_t flags;
    /* A frame that needs no module, as a script's does, or NULL. This holds a reference. */
    const struct frame *named;
};

struct raw_frames {
    LIST(struct raw_frame) list;
    /* Of enum stack_flag. */
    uint32_t flags;
};

struct raw_frames raw_frames_copy(const struct raw_frames *frames);
void raw_frames_free(struct raw_frames *frames);

/* A struct wait whose stack and lock are yet to be named. */
struct raw_wait {
    enum wait_kind kind;
    char *name;
    struct data_place lock;
    struct raw_frames frames;
    /* It gives an internet socket its name. This holds a reference. */
    struct peer_search *peer;
};

struct raw_sample {
    uint64_t taken_ns;
    /* The time since the reading before, which it stands for. */
    uint64_t weight_ns;
    enum cause state;
    /* The thread was on a processor, and not only waiting for one. */
    bool shows_running;
    long call;
    struct raw_frames frames;
    /* The interpreter's name for the task, or NULL. */
    char *task;
    struct raw_wait wait;
};

void raw_sample_free(struct raw_sample *sample);

/* It starts as zeros. */
struct raw_samples {
    /* In time order. Past a few dozen, neighbours are merged. */
    LIST(struct raw_sample) list;
    uint32_t taken;
};

/* Takes over the sample. */
void add_raw_sample(struct raw_samples *samples, struct raw_sample sample);
void drop_samples_after(struct raw_samples *samples, uint64_t ns);
void raw_samples_free(struct raw_samples *samples);

/*
 * Unpacking debug information can take seconds, so a thread of its own does it. It starts with the
 * first job, and does them in order.
 */
struct naming_thread *naming_thread_open(void);

/* All jobs must have been collected. */
void naming_thread_close(struct naming_thread *thread);

/* Gives a stall that has its causes a copy of the samples. Their modules must outlast the job. */
struct naming_job *start_naming(struct naming_thread *thread, struct stall stall,
                                const struct raw_samples *samples);

bool is_naming_done(const struct naming_job *job);

/* Waits for the job, and frees it. The caller frees the stall. */
struct stall collect_stall(struct naming_thread *thread, struct naming_job *job);

#endif
