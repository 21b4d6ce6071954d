/*
 * State of several words in two copies, of which a version's low bit picks one: an executor's
 * state, or with -DTOTALS a node's totals. The hot paths store only some of the words.
 * A reader gets just what was in force as its try began, and at once if the writer has stopped.
 *
 * -DPUBLISHES_EARLY, -DTRUSTS_COPY and -DFORGETS_OTHER_COPY break it.
 */
#ifndef CHANGES
#define CHANGES 4
#endif

#ifdef TOTALS
#define WORDS 4
#define RUNS 0
#define RUN_TICKS 1
#define MAX_RUN_TICKS 2
#define MAX_RUN_END 3
#else
#define WORDS 5
#define SINCE 0
#define IDLE_TICKS 1
#define RUNS 2
#define TASK 3
#define IS_RUNNING 4
#define RUNNING_COPY 1
#define RESTING_COPY 0
#endif

typedef state { byte words[WORDS] }

state copies[2];
byte version;

/* Dead, or interrupted by the reader. */
bool is_stopped;

/* Not in the code: the state after the writer's present change, and the latest that it published. */
state meant, in_force;

inline publish(new_version)
{
    d_step {
        version = new_version;
        for (i : 0 .. WORDS - 1) { in_force.words[i] = meant.words[i] }
        i = 0
    }
}

#ifdef TOTALS

#define OLD(word) copies[1 - next % 2].words[word]
#define NEXT(word) copies[next % 2].words[word]

active proctype writer() provided (!is_stopped)
{
    byte next, ticks, change, i;

    for (change : 1 .. CHANGES) {
        atomic {
            select(ticks : 1 .. 3);
            meant.words[RUNS]++;
            meant.words[RUN_TICKS] = meant.words[RUN_TICKS] + ticks;
            if
            :: ticks > meant.words[MAX_RUN_TICKS] ->
                meant.words[MAX_RUN_TICKS] = ticks;
                meant.words[MAX_RUN_END] = change
            :: else
            fi;
            next = version + 1
        }
#ifdef PUBLISHES_EARLY
        publish(next);
#endif
        /* kymo_add_run */
        NEXT(RUNS) = OLD(RUNS) + 1;
        NEXT(RUN_TICKS) = OLD(RUN_TICKS) + ticks;
        if
        /* end_quickly */
        :: ticks <= copies[0].words[MAX_RUN_TICKS] -> publish(next)
        /* kymo_bill_run, with remember_run */
        :: true ->
            if
            :: ticks > NEXT(MAX_RUN_TICKS) -> NEXT(MAX_RUN_TICKS) = ticks; NEXT(MAX_RUN_END) = change
            :: else
            fi;
            publish(next);
#ifndef FORGETS_OTHER_COPY
            OLD(MAX_RUN_TICKS) = NEXT(MAX_RUN_TICKS);
            OLD(MAX_RUN_END) = NEXT(MAX_RUN_END)
#endif
        fi
    }
}

#define MATTERS(word) true

#else

inline fill_next_copy()
{
    next = version + 1;
#ifdef PUBLISHES_EARLY
    publish(next);
#endif
    do
    :: d_step { i < WORDS; copies[next % 2].words[i] = meant.words[i]; i++ }
    :: d_step { i == WORDS; i = 0 } break
    od
}

inline commit_phase(to)
{
    next = version + 1;
    copies[to].words[SINCE] = copies[1 - to].words[SINCE] + 1;
    copies[to].words[RUNS] = copies[1 - to].words[RUNS] + (to == RESTING_COPY);
    copies[to].words[TASK] = (to == RUNNING_COPY -> change : copies[to].words[TASK]);
    copies[to].words[IS_RUNNING] = to;
    publish(next)
}

active proctype writer() provided (!is_stopped)
{
    byte next, idle, change, i;
    bool was_running;

    for (change : 1 .. CHANGES) {
        /* A run ends, a run begins, or both, or one rest follows another. */
        atomic {
            was_running = meant.words[IS_RUNNING];
            if :: idle = 0 :: !was_running -> idle = 1 fi;
            if :: meant.words[IS_RUNNING] = true :: meant.words[IS_RUNNING] = false fi;
            meant.words[SINCE]++;
            meant.words[IDLE_TICKS] = meant.words[IDLE_TICKS] + idle;
            meant.words[RUNS] = meant.words[RUNS] + was_running;
            meant.words[TASK] = change
        }
        /* is_usual takes the hot paths only from the right copy. */
        assert(version % 2 == was_running);
        if
        /* end_quickly */
        :: was_running && !meant.words[IS_RUNNING] -> commit_phase(RESTING_COPY)
        /* kymo_on_run_begin */
        :: !was_running && meant.words[IS_RUNNING] && idle == 0 -> commit_phase(RUNNING_COPY)
        /* commit_begin */
        :: !was_running && meant.words[IS_RUNNING] ->
            idle = copies[RESTING_COPY].words[IDLE_TICKS] + idle;
            copies[RUNNING_COPY].words[IDLE_TICKS] = idle;
            commit_phase(RUNNING_COPY);
#ifndef FORGETS_OTHER_COPY
            copies[RESTING_COPY].words[IDLE_TICKS] = idle
#endif
        /* kymo_commit_state, whose first half is kymo_commit */
        :: true ->
            fill_next_copy();
            publish(next);
            fill_next_copy();
            if :: (next % 2 == RUNNING_COPY) == meant.words[IS_RUNNING] -> publish(next) :: else fi
        fi
    }
}

/* The hot path leaves an old task in the resting copy. */
#define MATTERS(word) (word != TASK || expected.words[IS_RUNNING])

#endif

/* One try of kymo_read_committed. Tries share nothing, so one at any moment stands for all. */
active proctype reader()
{
    state expected;
    byte before, i;
    bool is_torn;

    atomic {
        if :: is_stopped = true :: skip fi;
        before = version;
        for (i : 0 .. WORDS - 1) { expected.words[i] = in_force.words[i] }
        i = 0
    }
    do
    :: d_step {
            i < WORDS;
            is_torn = is_torn || (MATTERS(i) && copies[before % 2].words[i] != expected.words[i]);
            i++
        }
    :: else -> break
    od;
    atomic {
        if
#ifdef TRUSTS_COPY
        :: assert(!is_torn)
#else
        :: version == before -> assert(!is_torn)
        :: else -> assert(!is_stopped)
#endif
        fi
    }
}
