/* What the command that launched a process knows of it, as a stream's notes give it. */
#ifndef KYMO_HOST_NOTED_LAUNCH_H
#define KYMO_HOST_NOTED_LAUNCH_H

#include "format/note.h"
#include "host/util/memory.h"

struct noted_exit {
    /* The launcher wrote the note, so the end note's moment is when the end was seen. */
    bool is_noted;
    enum kymo_exit_kind kind;
    /* The exit code or the signal. */
    uint32_t number;
    bool dumped_core;
    /* Zero if it is not known. */
    uint64_t parent_pid;
    bool was_launched;
    bool had_agent;
};

struct left_out {
    uint64_t processes;
    uint64_t stalls;
    /* UINT64_MAX if it is not known. */
    uint64_t longest_stall_ns;
};

struct noted_launch {
    struct noted_exit exit;
    LIST(char *) remarks;
    struct left_out left_out;
    /* Processes that ran without the agent. */
    uint64_t unwatched;
};

/* Takes the fields after the kind of an exit, remark, left-out or unwatched note. */
void parse_launch(struct noted_launch *launch, uint64_t kind, struct kymo_note_parser *parser);

void noted_launch_free(struct noted_launch *launch);

#endif
