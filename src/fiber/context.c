#include "fiber/context.h"

#include <pthread.h>

#define WEAK __attribute__((weak, visibility("default")))

WEAK void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom, size_t size);
WEAK void __sanitizer_finish_switch_fiber(void *fake_stack, const void **bottom, size_t *size);
WEAK void __asan_handle_no_return(void);
WEAK void *__tsan_get_current_fiber(void);
WEAK void *__tsan_create_fiber(unsigned flags);
WEAK void __tsan_destroy_fiber(void *fiber);
WEAK void __tsan_switch_to_fiber(void *fiber, unsigned flags);

#define UNSANITIZED __attribute__((noinline, no_sanitize("address", "thread")))

bool kymo_is_sanitized;

/*
 * The TSan fiber of a context that has just ended on this thread, and could not destroy it itself.
 */
static _Thread_local void *ended_tsan_fiber;

void kymo_find_sanitizers(void)
{
    kymo_is_sanitized = __sanitizer_start_switch_fiber != NULL || __tsan_switch_to_fiber != NULL;
}

void kymo_adopt_context(struct context *context)
{
    pthread_attr_t attributes;

    if (__tsan_get_current_fiber != NULL)
        context->tsan_fiber = __tsan_get_current_fiber();
    if (__sanitizer_start_switch_fiber != NULL &&
        pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, (void **)&context->stack_bottom, &context->stack_size);
        pthread_attr_destroy(&attributes);
    }
}

void kymo_make_context(struct context *context, char *bottom, size_t size, void (*entry)(void *))
{
    *context = (struct context){kymo_prepare_stack(bottom + size, entry), bottom, size, NULL};
    if (unlikely(kymo_is_sanitized) && __tsan_create_fiber != NULL)
        context->tsan_fiber = __tsan_create_fiber(0);
}

/* Out of line, since the thread may be another than before the switch. */
UNSANITIZED static void arrive(void *fake_stack)
{
    if (__sanitizer_finish_switch_fiber != NULL)
        __sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
    if (ended_tsan_fiber != NULL)
        __tsan_destroy_fiber(ended_tsan_fiber);
    ended_tsan_fiber = NULL;
}

UNSANITIZED void *kymo_switch_sanitized(struct context *from, void *ended, const struct context *to,
                                        void *message)
{
    void *fake_stack = NULL;
    void *unused;

    ended_tsan_fiber = ended;
    /* The frames that never return would leave their red zones for the stack's next user. */
    if (from == NULL && __asan_handle_no_return != NULL)
        __asan_handle_no_return();
    if (__sanitizer_start_switch_fiber != NULL)
        __sanitizer_start_switch_fiber(from != NULL ? &fake_stack : NULL, to->stack_bottom,
                                       to->stack_size);
    if (__tsan_switch_to_fiber != NULL)
        __tsan_switch_to_fiber(to->tsan_fiber, 0);
    message = kymo_switch_stacks(from != NULL ? &from->stack_pointer : &unused, to->stack_pointer,
                                 message);
    arrive(fake_stack);
    return message;
}

UNSANITIZED void kymo_enter_context(void)
{
    if (kymo_is_sanitized)
        arrive(NULL);
}
