/*
 * Commits in restartable sequences. The kernel sends a thread to the abort label if it is
 * preempted, moved or signalled between labels 1 and 2, so the store of the head just before 2 is
 * made only by a writer that had the ring to itself. x86 keeps stores in order for the readers.
 */
#ifndef KYMO_PORT_RSEQ_COMMIT_H
#define KYMO_PORT_RSEQ_COMMIT_H

#include "core/port.h"

#define KYMO_HAS_RSEQ_COMMIT 1

/*
 * In struct rseq, cpu_id is at 4 and rseq_cs at 8. The abort label follows the signature that glibc
 * registered, hidden in a ud1 instruction. rseq_cs is cleared afterwards, since the kernel would
 * fault on a descriptor in a library that was unloaded.
 */
#define KYMO_RSEQ_BEGIN                                                                            \
    ".pushsection __rseq_cs, \"aw\"\n"                                                             \
    ".balign 32\n"                                                                                 \
    "3: .long 0, 0\n"                                                                              \
    ".quad 1f, 2f - 1f, 4f\n"                                                                      \
    ".popsection\n"                                                                                \
    "leaq 3b(%%rip), %%rax\n"                                                                      \
    "movq %%rax, %%fs:8(%[rseq])\n"                                                                \
    "1: movq %[id_offset], %%rax\n"                                                                \
    "movl %%fs:(%%rax), %%eax\n"                                                                   \
    "cmpl %[id], %%eax\n"                                                                          \
    "jne 4f\n"                                                                                     \
    "cmpq %[head], (%[ring])\n"                                                                    \
    "jne 4f\n"

#define KYMO_RSEQ_END                                                                              \
    "2: movq $0, %%fs:8(%[rseq])\n"                                                                \
    ".pushsection __rseq_failure, \"ax\"\n"                                                        \
    ".byte 0x0f, 0xb9, 0x3d\n"                                                                     \
    ".long 0x53053053\n"                                                                           \
    "4: movq $0, %%fs:8(%[rseq])\n"                                                                \
    "jmp %l[aborted]\n"                                                                            \
    ".popsection\n"

#define KYMO_RSEQ_OPERANDS(port, claim)                                                            \
    [rseq] "r"((port)->rseq_offset), [id_offset] "m"((port)->id_offset),                           \
        [id] "m"((claim)->hold.choice->id), [head] "r"((claim)->head), [ring] "r"((claim)->ring)

_Static_assert(offsetof(struct kymo_ring, head) == 0, "the sequences address the head as the ring");
_Static_assert(sizeof(struct kymo_item) == 16 && sizeof(struct kymo_ring_mark) == 32,
               "the sequences copy these by size");

/* The id that chooses this thread's ring. It means nothing unless the thread has rseq. */
static inline uint32_t kymo_rseq_id(const struct kymo_port_state *port)
{
    uint32_t id;

    __asm__ volatile("movl %%fs:(%1), %0" : "=r"(id) : "r"(port->id_offset));
    return id;
}

static inline bool kymo_has_rseq(const struct kymo_port_state *port)
{
    int32_t processor;

    __asm__ volatile("movl %%fs:4(%1), %0" : "=r"(processor) : "r"(port->rseq_offset));
    return processor >= 0;
}

static inline bool kymo_rseq_commit_one(const struct kymo_port_state *port,
                                        const struct kymo_claim *claim, uint32_t *slot,
                                        uint32_t word, uintptr_t data)
{
    __asm__ goto(
        KYMO_RSEQ_BEGIN "movl %[word], (%[slot])\n"
                        "movq %[data], 4(%[slot])\n"
                        "leaq 2(%[head]), %%rax\n"
                        "movq %%rax, (%[ring])\n" KYMO_RSEQ_END
        :
        : KYMO_RSEQ_OPERANDS(port, claim), [slot] "r"(slot), [word] "r"(word), [data] "r"(data)
        : "rax", "cc", "memory"
        : aborted);
    return true;
aborted:
    return false;
}

#define KYMO_RSEQ_STORE_AT_ONCE(n)                                                                 \
    "movl %[word" #n "], 12*" #n "(%[slot])\nmovq %[data" #n "], 12*" #n "+4(%[slot])\n"

#define KYMO_RSEQ_READY_ITEM(n)                                                                    \
    [word##n] "r"(kymo_item_word(items[n].event, claim->now)), [data##n] "er"(items[n].data)

/* By way of a register, so that an unoptimised build can keep the operands in memory. */
#define KYMO_RSEQ_STORE_ITEM(n)                                                                    \
    "movl %k[event" #n "], %%eax\n"                                                                \
    "orl %[time], %%eax\n"                                                                         \
    "movl %%eax, 12*" #n "(%[slot])\n"                                                             \
    "movq %[data" #n "], %%rax\n"                                                                  \
    "movq %%rax, 12*" #n "+4(%[slot])\n"

#define KYMO_RSEQ_ITEM(n) [event##n] "irm"((uint32_t)items[n].event), [data##n] "erm"(items[n].data)

#define KYMO_RSEQ_STORE_HEAD "movq %[step], %%rax\naddq %[head], %%rax\nmovq %%rax, (%[ring])\n"

/* Stores two items, or three if that is known to be all, or else four. Moves the head by `count`.
 */
static inline __attribute__((always_inline)) bool
kymo_rseq_commit_few(const struct kymo_port_state *port, const struct kymo_claim *claim,
                     uint32_t *slot, const struct kymo_item items[4], uint32_t count)
{
    if (count == 2)
        __asm__ goto(KYMO_RSEQ_BEGIN KYMO_RSEQ_STORE_AT_ONCE(0) KYMO_RSEQ_STORE_AT_ONCE(
                         1) "leaq 4(%[head]), %%rax\nmovq %%rax, (%[ring])\n" KYMO_RSEQ_END
                     :
                     : KYMO_RSEQ_OPERANDS(port, claim), [slot] "r"(slot), KYMO_RSEQ_READY_ITEM(0),
                       KYMO_RSEQ_READY_ITEM(1)
                     : "rax", "cc", "memory"
                     : aborted);
#ifdef __OPTIMIZE__
    else if (__builtin_constant_p(count) && count == 3)
        __asm__ goto(KYMO_RSEQ_BEGIN KYMO_RSEQ_STORE_AT_ONCE(0) KYMO_RSEQ_STORE_AT_ONCE(1)
                         KYMO_RSEQ_STORE_AT_ONCE(
                             2) "leaq 6(%[head]), %%rax\nmovq %%rax, (%[ring])\n" KYMO_RSEQ_END
                     :
                     : KYMO_RSEQ_OPERANDS(port, claim), [slot] "r"(slot), KYMO_RSEQ_READY_ITEM(0),
                       KYMO_RSEQ_READY_ITEM(1), KYMO_RSEQ_READY_ITEM(2)
                     : "rax", "cc", "memory"
                     : aborted);
#endif
    else
        __asm__ goto(
            KYMO_RSEQ_BEGIN KYMO_RSEQ_STORE_ITEM(0) KYMO_RSEQ_STORE_ITEM(1) KYMO_RSEQ_STORE_ITEM(2)
                KYMO_RSEQ_STORE_ITEM(3) KYMO_RSEQ_STORE_HEAD KYMO_RSEQ_END
            :
            : KYMO_RSEQ_OPERANDS(port, claim), [slot] "r"(slot), [step] "erm"(2 * (uint64_t)count),
              [time] "rm"(kymo_item_word(0, claim->now)), KYMO_RSEQ_ITEM(0), KYMO_RSEQ_ITEM(1),
              KYMO_RSEQ_ITEM(2), KYMO_RSEQ_ITEM(3)
            : "rax", "cc", "memory"
            : aborted);
    return true;
aborted:
    return false;
}

/* Appends the items, stores `mark` unless it is NULL, and moves the head to `new_head`. */
static inline bool kymo_rseq_commit(const struct kymo_port_state *port,
                                    const struct kymo_claim *claim, uint64_t mask,
                                    const struct kymo_item *items, size_t count,
                                    const struct kymo_ring_mark *mark, uint64_t new_head)
{
    /* In memory, as an unoptimised build has too few registers for all of them. */
    const struct {
        const struct kymo_item *items, *end;
        const struct kymo_ring_mark *mark, *mark_slot;
        const uint32_t *slots;
        uint64_t mask, new_head, time;
    } job = {items,        items + count, mark,     &claim->ring->marks[new_head & 1],
             claim->items, mask,          new_head, kymo_item_word(0, claim->now)};

    __asm__ goto(KYMO_RSEQ_BEGIN "movq %[head], %%rcx\n"
                                 "shrq %%rcx\n"
                                 "movq (%[job]), %%rsi\n"
                                 "5: andq 40(%[job]), %%rcx\n"
                                 "leaq (%%rcx, %%rcx, 2), %%rdx\n"
                                 "shlq $2, %%rdx\n"
                                 "addq 32(%[job]), %%rdx\n"
                                 "movl (%%rsi), %%eax\n"
                                 "orl 56(%[job]), %%eax\n"
                                 "movl %%eax, (%%rdx)\n"
                                 "movq 8(%%rsi), %%rax\n"
                                 "movq %%rax, 4(%%rdx)\n"
                                 "incq %%rcx\n"
                                 "addq $16, %%rsi\n"
                                 "cmpq 8(%[job]), %%rsi\n"
                                 "jne 5b\n"
                                 "movq 16(%[job]), %%rsi\n"
                                 "testq %%rsi, %%rsi\n"
                                 "jz 6f\n"
                                 "movq 24(%[job]), %%rdx\n"
                                 ".irp offset, 0, 8, 16, 24\n"
                                 "movq \\offset(%%rsi), %%rax\n"
                                 "movq %%rax, \\offset(%%rdx)\n"
                                 ".endr\n"
                                 "6: movq 48(%[job]), %%rax\n"
                                 "movq %%rax, (%[ring])\n" KYMO_RSEQ_END
                 :
                 : KYMO_RSEQ_OPERANDS(port, claim), [job] "r"(&job)
                 : "rax", "rcx", "rdx", "rsi", "cc", "memory"
                 : aborted);
    return true;
aborted:
    return false;
}

#endif
