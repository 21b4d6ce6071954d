/*
 * A fiber group's gauges: two copies, each with its own version, and two gauges that change in place.
 * A reader gets what was in force at some moment of its read, and soon if the writer has stopped.
 *
 * -DONE_COPY, -DSKIPS_ODD_VERSION, -DLOADS_HALVES and -DKEEPS_FIRST break it.
 */
#ifndef CHANGES
#define CHANGES 4
#endif
#define READS 4 /* GAUGE_TRIES */

/* Each gauge has the number of the change that last stored it. `other` stands for all the rest. */
typedef gauges { byte ready; byte waiting; byte other; byte version }

gauges copies[2];

/* Dead, or interrupted by the reader. */
bool is_stopped;

/* Not in the code: the latest change that was published, and `other` after each. */
byte in_force;
byte other_after[CHANGES + 1];

#ifdef ONE_COPY
#define PLACE(n) 0
#else
#define PLACE(n) ((n) % 2)
#endif

/* Any thread, under the group's lock. */
active proctype writer() provided (!is_stopped)
{
    byte version = 4, change;

    /* As kymo_share_group leaves them. Until then the group does not exist for readers. */
    d_step { copies[1].version = 2; copies[0].version = 4 }
    for (change : 1 .. CHANGES) {
        if
        /* publish_ready_and_waiting */
        :: d_step {
                copies[PLACE(version / 2)].ready = change;
                copies[PLACE(version / 2)].waiting = change;
                other_after[change] = other_after[change - 1];
                in_force = change
            }
        /* kymo_publish_gauges */
        :: version = version + 2;
#ifndef SKIPS_ODD_VERSION
            copies[PLACE(version / 2)].version = version - 1;
#endif
            copies[PLACE(version / 2)].ready = change;
            copies[PLACE(version / 2)].waiting = change;
            copies[PLACE(version / 2)].other = change;
            d_step {
                copies[PLACE(version / 2)].version = version;
                other_after[change] = change;
                in_force = change
            }
        fi
    }
}

inline read_copy(place, out, is_whole)
{
    before = copies[place].version;
    out.ready = copies[place].ready;
    out.waiting = copies[place].waiting;
    out.other = copies[place].other;
    out.version = copies[place].version;
#ifndef LOADS_HALVES
    d_step { out.ready = copies[place].ready; out.waiting = copies[place].waiting }
#endif
    d_step { is_whole = before % 2 == 0 && copies[place].version == before; before = 0 }
}

inline check(got)
{
    assert(got.ready == got.waiting && got.other == other_after[got.ready]);
    assert(at_start <= got.ready && got.ready <= in_force)
}

/* kymo_read_gauges */
active proctype reader()
{
    gauges first, later;
    bool has_first, has_later;
    byte at_start, before, reads;

    atomic {
        copies[0].version != 0;
        if :: is_stopped = true :: skip fi;
        at_start = in_force
    }
    read_copy(0, first, has_first);
    for (reads : 1 .. READS - 1) {
        read_copy(PLACE(reads), later, has_later);
        atomic {
            if
            :: has_later ->
                if
                :: has_first && first.version >= later.version -> check(first)
                :: else -> check(later)
                fi;
                break
#ifdef KEEPS_FIRST
            :: !has_later && has_first -> check(first); break
#endif
            :: else ->
                assert(!is_stopped || reads < 2);
                has_first = false
            fi
        }
    }
}
