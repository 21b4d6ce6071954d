/* The application: a motor controller with one task that hogs, and one with a bug. */
#include "tasks.h"

#include "work.h"

#include <kymo/record.h>

#define UNMAPPED_ADDRESS 0x70000000

enum bug planted_bug;

static void steer_motor(void)
{
    work_for_us(300);
}

static void read_sensor(void)
{
    KYMO_RECORD_LINE();
    work_for_us(500);
}

static void compress_log(void)
{
    KYMO_RECORD_LINE();
    work_for_us(80000);
}

static void feed_watchdog(void)
{
    board_feed_watchdog(151000 * BOARD_TICKS_PER_US);
}

__attribute__((noinline)) static void start_radio(void)
{
    REGISTER(UNMAPPED_ADDRESS) = 1;
}

static void send_packet(void)
{
    KYMO_RECORD_LINE();
    while (planted_bug == HANG)
        work_for_us(100);
    start_radio();
    work_for_us(100);
}

struct executor background = {
    .name = "background",
    .tasks =
        (struct task[]){
            {.name = "watchdog", .run = feed_watchdog, .period_ms = 20},
            {.name = "sensor", .run = read_sensor, .period_ms = 10},
            {.name = "compress", .run = compress_log, .period_ms = 200},
            {.name = "radio", .run = send_packet, .period_ms = 550},
            {0},
        },
};

struct executor control = {
    .name = "control",
    .tasks = (struct task[]){{.name = "motor", .run = steer_motor, .period_ms = 5}, {0}},
};
