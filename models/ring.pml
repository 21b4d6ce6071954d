/*
 * One ring, the restartable sequences that write to it, and a reader in another process.
 * The reader accepts only whole items, each in its place, and counts all others as lost.
 *
 * -DFREEZES: the reader first takes a copy. -DUNTRUSTED=n, -DCHECKS_FIRST and -DIGNORES_HEAD break it.
 */
#define SLOTS 4
#define BATCH 2     /* KYMO_BATCH_MAX */
#ifndef UNTRUSTED
#define UNTRUSTED 2 /* KYMO_UNTRUSTED_ITEMS */
#endif
#ifndef ITEMS
#define ITEMS 7     /* Writers stop here. */
#endif
#define COPY_ITEMS 2
#define CATCH_UP_ROUNDS 2

#define LARGER(a, b) (a > b -> a : b)
#define SMALLER(a, b) (a < b -> a : b)

/* kymo_ring_oldest */
#define OLDEST(end) (end > SLOTS - UNTRUSTED -> end - (SLOTS - UNTRUSTED) : 0)

/* Both words of a committed item have its number, so that any mixture shows. */
#define VALUE(number) (1 + (number))
#define NEVER_COMMITTED 255

typedef item { byte word; byte data }

item slots[SLOTS];
byte head;
bool is_dead;

/*
 * kymo_ring_write and the hot paths of ring.h, in whichever thread or signal handler has the
 * processor. Preemption aborts a sequence, so two never overlap. kymo_ring_append, under its lock,
 * is a sequence that is never aborted.
 */
active proctype writer() provided (!is_dead)
{
    byte claimed, count, stored, i;

    do
    :: atomic {
            head < ITEMS;
            /* kymo_port_try_claim, after which another thread may have committed. */
            if :: claimed = head :: head != 0 -> claimed = head - 1 fi;
            /* kymo_rseq_commit_few may store more than it commits, and an abort commits nothing. */
            select(stored : 1 .. BATCH);
            select(count : 0 .. stored);
#ifndef IGNORES_HEAD
            /* KYMO_RSEQ_BEGIN */
            if :: claimed != head -> stored = 0; count = 0 :: else fi
#endif
        }
        /* kymo_rseq_commit, a word at a time */
        do
        :: d_step {
                i < stored;
                slots[(claimed + i) % SLOTS].word = (i < count -> VALUE(claimed + i) : NEVER_COMMITTED)
            }
            if
            :: d_step { slots[(claimed + i) % SLOTS].data = slots[(claimed + i) % SLOTS].word; i++ }
            :: count == 0 -> break
            fi
        :: i == stored -> break
        od;
        atomic {
            head = (count != 0 -> claimed + count : head);
            claimed = 0; count = 0; stored = 0; i = 0
        }
    :: head >= ITEMS -> break
    od
}

/* A kymo_ring_cursor, and what its stream has told. */
byte next, missed;
byte received, lost;

/* A macro, since Spin garbles a conditional expression in the argument of an inline. */
#define pass_over(to) missed = missed + (to) - next; next = to

inline put_frame()
{
    lost = lost + missed;
    missed = 0
}

/* The stream has no numbers, so an item must be the one that follows all that it told of. */
inline put_item(copied)
{
    assert(received + lost < head);
    assert(copied.word == VALUE(received + lost));
    assert(copied.data == copied.word);
    received++
}

inline copy_item(to, number)
{
    to.word = slots[(number) % SLOTS].word;
    to.data = slots[(number) % SLOTS].data
}

#ifndef FREEZES

/* stream_ring, again and again. The last time, the writers have died wherever they were. */
active proctype reader()
{
    item copy[COPY_ITEMS];
    byte end, count, i;
    bool is_overtaken;

    do
    :: !is_dead ->
        atomic { if :: is_dead = true :: skip fi; end = head }
        do
        :: atomic {
                /* skip_overwritten, which on a live ring goes on to a mark, wherever that is. */
                if :: next < OLDEST(head) -> pass_over(OLDEST(head)) :: else fi;
                do :: !is_dead && missed != 0 && next < end -> pass_over(next + 1) :: break od;
                if :: next >= end -> break :: else fi;
                count = SMALLER(end - next, COPY_ITEMS)
            }
            /* put_chunk */
#ifdef CHECKS_FIRST
            is_overtaken = next < OLDEST(head);
#endif
            for (i : 0 .. count - 1) { copy_item(copy[i], next + i) }
            atomic {
#ifndef CHECKS_FIRST
                is_overtaken = next < OLDEST(head);
#endif
                if
                :: is_overtaken -> assert(!is_dead)
                :: else ->
                    put_frame();
                    for (i : 0 .. count - 1) { put_item(copy[i]) }
                    next = next + count
                fi;
                for (i : 0 .. COPY_ITEMS - 1) { copy[i].word = 0; copy[i].data = 0 }
                is_overtaken = false; count = 0; i = 0
            }
        od
    :: else -> break
    od;
    put_frame();
    assert(received + lost == head)
}

#else

/* freeze_rings, and then stream_ring on the copy. */
active proctype reader()
{
    item frozen[SLOTS];
    byte end, copied, oldest, round, i;

    do
    :: round < CATCH_UP_ROUNDS ->
        /* take_heads */
        atomic { if :: is_dead = true :: skip fi; end = head; round++ }
        /* catch_up */
        i = LARGER(copied, OLDEST(head));
        do :: i < end -> copy_item(frozen[i % SLOTS], i); i++ :: else -> break od;
        atomic { copied = end; oldest = SMALLER(OLDEST(head), end); i = 0 }
    :: round != 0 -> break
    od;
    atomic {
        pass_over(LARGER(OLDEST(end), oldest));
        put_frame();
        for (i : next .. end - 1) { put_item(frozen[i % SLOTS]) }
        assert(received + lost == end);
        /* Of a dead process, all is read but the untrusted slots. */
        assert(!is_dead || received == SMALLER(head, SLOTS - UNTRUSTED))
    }
}

#endif
