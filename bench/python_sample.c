/* python_sample PID: prints the processor time of a sample of a blocked Python, in nanoseconds. */
#include "host/sampler/stall_sampler.h"
#include "host/sampler/watcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SAMPLES 2000

static bool is_always(const void *context)
{
    (void)context;
    return true;
}

static long processor_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(int count, char **arguments)
{
    pid_t pid = count == 2 ? (pid_t)strtol(arguments[1], NULL, 10) : 0;
    struct thread_id id = {pid, pid};
    struct sampler *sampler = sampler_open(50000000, false);
    struct sampled_process process = {sampler, .map.files = &sampler->files};
    const struct copy_source source = {&process, &sampler->memory, (uint32_t)pid, is_always, NULL};
    size_t frames = 0;

    sampler->memory.file = open_thread_file(id, "mem");
    code_map_read(&process.map, id);
    find_interpreter(&process, &sampler->memory);
    if (process.python == NULL)
        return 1;

    long start = processor_ns();

    for (int i = 0; i < SAMPLES; i++) {
        script_frames scripts = {0};
        char *task = NULL;

        remote_forget(&sampler->memory);
        python_read_stack(process.python, &sampler->memory, (uint32_t)pid, &(struct backtrace){0},
                          &scripts, &task);
        frames = scripts.count;
        script_frames_free(&scripts);
        free(task);
    }

    long middle = processor_ns();

    for (int i = 0; i < SAMPLES; i++) {
        struct raw_sample sample = {0};

        copy_sleeping_thread(id, sampler->memory.file, &(struct kernel_entry){0}, &sampler->copy);
        unwind_copy(&sampler->copy, &source, &sample);
        raw_sample_free(&sample);
    }
    printf("frames %zu\npython %ld\nwhole %ld\n", frames, (middle - start) / SAMPLES,
           (processor_ns() - middle) / SAMPLES);
    return frames == 0;
}
