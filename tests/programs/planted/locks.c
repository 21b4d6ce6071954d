#include "cases.h"

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#define HOLD_NS 2000000

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t quiet_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t work_ready = PTHREAD_COND_INITIALIZER;
static pthread_mutex_t robust_lock;
static mtx_t c11_lock;
static sem_t tickets;

static const struct timespec long_ago = {1, 0};
static const struct timespec far_off = {4000000000, 0};

struct waiter {
    void (*body)(void);
    const void *object;
    size_t size;
    pid_t id;
};

static void *run_waiter(void *argument)
{
    struct waiter *waiter = argument;
    void (*body)(void) = waiter->body;

    prctl(PR_SET_NAME, "waiter");
    __atomic_store_n(&waiter->id, gettid(), __ATOMIC_RELEASE);
    body();
    return NULL;
}

static bool is_asleep(const struct waiter *waiter)
{
    char text[256] = "";
    char *rest;

    snprintf(text, sizeof text, "/proc/self/task/%d/syscall",
             __atomic_load_n(&waiter->id, __ATOMIC_ACQUIRE));

    int file = open(text, O_RDONLY);

    return file >= 0 && (read(file, text, sizeof text - 1) > 0) + (close(file) == 0) == 2 &&
           strtol(text, &rest, 10) == SYS_futex &&
           strtoul(rest, NULL, 16) - (size_t)waiter->object < waiter->size;
}

/* Starts a thread, and returns once it has slept in the kernel on `object` for a while. */
#define BLOCKED(body, object) blocked((struct waiter){body, &(object), sizeof(object), 0})

static pthread_t blocked(struct waiter waiter)
{
    pthread_t thread = spawn(run_waiter, &waiter);

    while (!is_asleep(&waiter))
        usleep(200);
    nanosleep(&(struct timespec){0, HOLD_NS}, NULL);
    return thread;
}

__attribute__((noinline)) static void hold_table(void)
{
    CHECK(pthread_mutex_lock(&table_lock) == 0);
}

static void want_table(void)
{
    errno = EDOM;
    CHECK(pthread_mutex_lock(&table_lock) == 0 && errno == EDOM);
    pthread_mutex_unlock(&table_lock);
}

static void time_out_on_table(void)
{
    CHECK(pthread_mutex_timedlock(&table_lock, &long_ago) == ETIMEDOUT);
    CHECK(pthread_mutex_trylock(&table_lock) == EBUSY);
    CHECK(pthread_mutex_clocklock(&table_lock, CLOCK_MONOTONIC, &far_off) == 0);
    pthread_mutex_unlock(&table_lock);
}

static void write_index(void)
{
    CHECK(pthread_rwlock_wrlock(&index_lock) == 0);
    pthread_rwlock_unlock(&index_lock);
}

static void read_index(void)
{
    CHECK(pthread_rwlock_timedrdlock(&index_lock, &far_off) == 0);
    pthread_rwlock_unlock(&index_lock);
}

static void want_c11(void)
{
    CHECK(mtx_lock(&c11_lock) == thrd_success);
    mtx_unlock(&c11_lock);
}

static void unlock_quiet(void *unused)
{
    (void)unused;
    pthread_mutex_unlock(&quiet_lock);
}

static void await_work(void)
{
    pthread_mutex_lock(&quiet_lock);
    pthread_cleanup_push(unlock_quiet, NULL);
    CHECK(pthread_cond_wait(&work_ready, &quiet_lock) == 0);
    pthread_cleanup_pop(1);
}

static void await_ticket(void)
{
    errno = EDOM;
    CHECK(sem_wait(&tickets) == 0 && errno == EDOM);
}

#define RELEASING(body, object, release)                                                           \
    do {                                                                                           \
        pthread_t thread = BLOCKED(body, object);                                                  \
        release;                                                                                   \
        pthread_join(thread, NULL);                                                                \
    } while (0)

/* A round has 3 waits for table_lock, 2 each for index_lock and work_ready, and 1 for the others.
 */
void contend(int rounds)
{
    mtx_init(&c11_lock, mtx_plain);
    sem_init(&tickets, 0, 0);
    for (int i = 0; i < rounds; i++) {
        hold_table();
        pthread_setname_np(pthread_self(), "keeper\033[31m");
        RELEASING(want_table, table_lock, pthread_mutex_unlock(&table_lock));
        hold_table();
        RELEASING(time_out_on_table, table_lock, pthread_mutex_unlock(&table_lock));
        pthread_rwlock_rdlock(&index_lock);
        read_index();
        RELEASING(write_index, index_lock, pthread_rwlock_unlock(&index_lock));
        pthread_rwlock_wrlock(&index_lock);
        RELEASING(read_index, index_lock, pthread_rwlock_unlock(&index_lock));
        mtx_lock(&c11_lock);
        RELEASING(want_c11, c11_lock, mtx_unlock(&c11_lock));
        RELEASING(await_work, work_ready, pthread_cond_signal(&work_ready));
        RELEASING(await_work, work_ready, pthread_cancel(thread));
        RELEASING(await_ticket, tickets, sem_post(&tickets));
        sem_post(&tickets);
        await_ticket();
    }
}

/* One short wait for each of very many locks, and then a long one for table_lock. */
void crowd(int locks)
{
    pthread_mutex_t *many = calloc((size_t)locks, sizeof(pthread_mutex_t));

    for (int i = 0; i < locks; i++) {
        pthread_mutex_lock(&many[i]);
        CHECK(pthread_mutex_timedlock(&many[i], &long_ago) == ETIMEDOUT);
        pthread_mutex_unlock(&many[i]);
    }
    free(many);
    hold_table();
    RELEASING(want_table, table_lock, (usleep(50000), pthread_mutex_unlock(&table_lock)));
}

static void take_table_then_index(void)
{
    hold_table();
    write_index();
}

static void take_index_then_table(void)
{
    CHECK(pthread_rwlock_rdlock(&index_lock) == 0);
    await_ticket();
    want_table();
}

/* Two threads wait for each other, and a third behind them. Then the process is killed. */
void deadlock(int unused)
{
    struct waiter reader = {take_index_then_table, &table_lock, sizeof table_lock, 0};

    (void)unused;
    sem_init(&tickets, 0, 0);
    /* The writer first finds this thread holding the index, and that is gone by the end. */
    pthread_rwlock_rdlock(&index_lock);
    BLOCKED(take_table_then_index, index_lock);
    sem_post(&tickets);
    blocked(reader);
    pthread_rwlock_unlock(&index_lock);
    BLOCKED(want_table, table_lock);
    kill(getpid(), SIGKILL);
}

static void *die_holding(void *mutex)
{
    CHECK(pthread_mutex_lock(mutex) == 0);
    return NULL;
}

static void *be_cancelled_at_free_semaphore(void *unused)
{
    pthread_cancel(pthread_self());
    sem_wait(&tickets);
    return unused;
}

/* None of these calls waits, and each must give what it gives without kymo. */
void keep_semantics(int unused)
{
    pthread_mutex_t checking = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    pthread_mutexattr_t robust;
    void *result;

    (void)unused;
    CHECK(pthread_cond_wait(&work_ready, &checking) == EPERM);
    CHECK(pthread_mutex_lock(&checking) == 0);
    CHECK(pthread_mutex_lock(&checking) == EDEADLK);
    for (int i = 0; i < 100; i++)
        CHECK((i < 50 ? pthread_mutex_lock : pthread_mutex_unlock)(&recursive) == 0);
    CHECK(pthread_mutex_unlock(&recursive) == EPERM);
    CHECK(pthread_mutex_clocklock(&quiet_lock, CLOCK_BOOTTIME, &far_off) == EINVAL);
    CHECK(pthread_rwlock_timedwrlock(&index_lock, &(struct timespec){0, -1}) == EINVAL);
    CHECK(pthread_rwlock_wrlock(&index_lock) == 0);
    CHECK(pthread_rwlock_rdlock(&index_lock) == EDEADLK);

    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust_lock, &robust);
    pthread_join(spawn(die_holding, &robust_lock), NULL);
    CHECK(pthread_mutex_lock(&robust_lock) == EOWNERDEAD);
    pthread_mutex_unlock(&robust_lock);
    for (int i = 0; i < 2; i++)
        CHECK(pthread_mutex_lock(&robust_lock) == ENOTRECOVERABLE);

    sem_init(&tickets, 0, 1);
    pthread_join(spawn(be_cancelled_at_free_semaphore, NULL), &result);
    CHECK(result == PTHREAD_CANCELED);
}
