/*
 * kymo run publishes an entry for each region that it watches. Each entry is a memory file
 * that it holds open and locked. Others reach it through /proc, so only its user and root can.
 */
#ifndef KYMO_HOST_REGION_RUN_ENTRY_H
#define KYMO_HOST_REGION_RUN_ENTRY_H

#include "format/region.h"
#include "host/region/note_list.h"

/* Where an agent's region is in its pool, and how to tell that its process has called exec. */
struct slot_place {
    uint64_t offset;
    /* Zero for a region that has a file to itself. */
    uint64_t size;
    /* From kymo_program_mark. */
    uint64_t program_mark;
    uint64_t is_fork;
};

struct run_entry {
    /* The watcher's descriptor of the region's file, and that file's inode. */
    int32_t descriptor;
    uint64_t inode;
    struct slot_place slot;
    uint64_t started_uptime;
    struct kymo_process_identity process;
    /* `pid` is valid in the watcher's pid namespace. */
    int32_t pid;
    uint64_t watcher_namespace;
    /* These two are the values for the exit note. */
    uint32_t parent;
    uint32_t flags;
    /* The process also has a recorder of its own. */
    uint32_t has_own;
    /* A kymo_ending. */
    uint32_t ending;
    uint64_t stall_ns;
    /* The notes have the program's stalls up to this uptime. */
    uint64_t as_of_ns;
};

/* Creates an entry's file, or returns -1. `folder` is the folder of regions. */
int open_run_entry(const struct run_entry *entry, const char *folder);

void write_run_entry(int file, const struct run_entry *entry, const struct note_list *stalls);

/* Adds the notes of its stalls to `stalls`, unless that is NULL. */
bool read_run_entry(int file, struct run_entry *entry, struct note_list *stalls);

/*
 * For a link in /proc/PID/fd: the name that a file of the entry's region would have. NULL if it is
 * no entry, or `folder` is not NULL and differs from its own. The caller frees it.
 */
char *run_entry_name(const char *link, const char *folder);

#endif
