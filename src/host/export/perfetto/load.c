#include "host/export/perfetto/load.h"

#define INTERVALS 2000u
#define INTERVAL_MIN_NS 10000u

uint64_t load_interval(uint64_t duration_ns)
{
    uint64_t interval_ns = INTERVAL_MIN_NS;

    while (interval_ns < duration_ns / INTERVALS)
        interval_ns *= 10;
    return interval_ns;
}

struct load load_begin(struct packets *packets, uint64_t track, struct time_range range,
                       uint64_t interval_ns)
{
    return (struct load){packets, track, range, interval_ns, range.first_ns, 0, -1};
}

static void show(struct load *load, uint64_t ns, double share)
{
    long value = (long)(share * 10000 + 0.5);

    if (value != load->shown)
        write_percent(load->packets, load->track, ns, (double)value / 100);
    load->shown = value;
}

/* Sums up to `ns`, at one share from `from_ns` on. Whole intervals in between cost one sample. */
static void advance(struct load *load, uint64_t from_ns, uint64_t ns, double share)
{
    uint64_t passed = (ns - load->start_ns) / load->interval_ns;

    if (passed != 0) {
        uint64_t next_ns = load->start_ns + load->interval_ns;

        show(load, load->start_ns,
             (load->busy_ns + share * (double)earlier_by(next_ns, from_ns)) /
                 (double)load->interval_ns);
        if (passed > 1)
            show(load, next_ns, share);
        from_ns = load->start_ns += passed * load->interval_ns;
        load->busy_ns = 0;
    }
    load->busy_ns += share * (double)(ns - from_ns);
}

void load_add(struct load *load, const struct slice *run)
{
    uint64_t start_ns = later_of(clamp_to(load->range, run->start_ns), load->start_ns);
    uint64_t end_ns = clamp_to(load->range, run->end_ns);

    if (end_ns <= start_ns)
        return;
    advance(load, start_ns, start_ns, 0);
    advance(load, start_ns, end_ns,
            (double)earlier_of(run->run.own_ns, end_ns - start_ns) / (double)(end_ns - start_ns));
}

void load_finish(struct load *load)
{
    uint64_t end_ns = load->range.last_ns;

    advance(load, end_ns, end_ns, 0);
    if (end_ns > load->start_ns)
        show(load, load->start_ns, load->busy_ns / (double)(end_ns - load->start_ns));
    show(load, end_ns, 0);
}
