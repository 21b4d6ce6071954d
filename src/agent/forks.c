#include "agent/forks.h"

#include "agent/loops.h"

#include <errno.h>
#include <sys/types.h>

PER_THREAD volatile bool kymo_is_vfork_child;

static bool is_following;

static void start_child(void)
{
    int saved_errno = errno;

    kymo_is_vfork_child = false;
    kymo_forget_loops();
    kymo_start_in_child();
    errno = saved_errno;
}

/*
 * glibc's pthread_atfork is a stub in each program, which calls __register_atfork. Only musl
 * exports pthread_atfork itself.
 */
bool kymo_follow_forks(void)
{
    typedef int registrar(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *);
    void *found = find_next_function("__register_atfork");
    registrar *add =
        (registrar *)(uintptr_t)(found != NULL ? found : find_next_function("pthread_atfork"));

    is_following = add != NULL && add(kymo_before_fork, NULL, start_child, NULL) == 0;
    return is_following;
}

/* _Fork runs no fork handlers, so the agent calls its own. */
INTERPOSE(pid_t, _Fork, void)
{
    if (is_following)
        kymo_before_fork();

    pid_t child = NEXT(_Fork)();

    if (child == 0 && is_following)
        start_child();
    return child;
}

/* A vfork's child overwrites the stack, so the address to return to is kept here for the parent. */
static PER_THREAD void *vfork_return;

LIST_NEXT(vfork);

void *kymo_before_vfork(void *return_address);
void *kymo_after_vfork(pid_t child);

__attribute__((used)) void *kymo_before_vfork(void *return_address)
{
    vfork_return = return_address;
    return next_address(&entry_of_vfork);
}

__attribute__((used)) void *kymo_after_vfork(pid_t child)
{
    kymo_is_vfork_child = child == 0;
    return vfork_return;
}

#define VFORK_IS(instructions)                                                                     \
    __asm__(".pushsection .text.vfork, \"ax\"\n"                                                   \
            ".globl vfork\n"                                                                       \
            ".type vfork, %function\n"                                                             \
            ".balign 16\n"                                                                         \
            "vfork: .cfi_startproc\n" instructions ".cfi_endproc\n"                                \
            ".size vfork, . - vfork\n"                                                             \
            ".popsection\n")

#if defined __x86_64__
/* The child leaves by a jump, which keeps a shadow stack whole for the parent. */
VFORK_IS("endbr64\n"
         "mov (%rsp), %rdi\n"
         "push %rdi\n"
         ".cfi_adjust_cfa_offset 8\n"
         "call kymo_before_vfork\n"
         "call *%rax\n"
         "mov %rax, (%rsp)\n"
         "mov %eax, %edi\n"
         "call kymo_after_vfork\n"
         "mov %rax, 8(%rsp)\n"
         "pop %rax\n"
         ".cfi_adjust_cfa_offset -8\n"
         "test %eax, %eax\n"
         "jz 1f\n"
         "ret\n"
         "1: pop %rdx\n"
         "jmp *%rdx\n");
#elif defined __aarch64__
VFORK_IS("hint 34\n"
         "stp x29, x30, [sp, -16]!\n"
         ".cfi_adjust_cfa_offset 16\n"
         ".cfi_offset 30, -8\n"
         "mov x0, x30\n"
         "bl kymo_before_vfork\n"
         "blr x0\n"
         "str x0, [sp]\n"
         "bl kymo_after_vfork\n"
         "mov x30, x0\n"
         "ldr x0, [sp], 16\n"
         "ret\n");
#endif
