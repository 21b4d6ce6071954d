/* The text report's long passes and wake delays. */
#include "host/export/report/report.h"

#include <stdlib.h>

#define DELAYS_SHOWN 5u

/* A smaller part of a delay is left to the JSON. */
#define LEAST_SHARE_PERCENT 5u

char *shares_text(const struct profile *profile, const struct task_share shares[SHARES_KEPT],
                  uint64_t whole_ns, bool is_estimate)
{
    char *text = copy_text(shares[0].run_ns != 0 ? "" : "no run");

    for (size_t i = 0; i < SHARES_KEPT && shares[i].run_ns != 0; i++) {
        const struct task_share *share = &shares[i];
        char *before = text;

        if (i != 0 && share->run_ns < whole_ns / 100 * LEAST_SHARE_PERCENT)
            break;

        char *runs = format_text(" in %s run%s", count_text(share->runs).text, plural(share->runs));

        text = format_text("%s%s%s %s%s%s", before, i != 0 ? ", " : "",
                           task_name(profile, share->task), is_estimate ? "about " : "",
                           share_text(share->run_ns, whole_ns).text, share->runs != 0 ? runs : "");
        free(runs);
        free(before);
    }
    return text;
}

static void add_shares(struct table *table, const struct profile *profile,
                       const struct delay *delay)
{
    table_take(table, shares_text(profile, delay->shares, delay->duration_ns, delay->is_estimate));
}

/* Returns false for a pass that is mostly one stall, which the report already lists. */
static bool is_more_than_stall(const struct profile *profile, const struct delay *pass)
{
    for (size_t i = 0; i < profile->stalls.count; i++) {
        const struct run *stall = &profile->stalls.items[i].run;
        uint64_t middle = stall->start_ns + stall->duration_ns / 2;

        /* Stalls are sorted, so the first one in the pass is its longest. */
        if (stall->executor == pass->executor && middle - pass->start_ns < pass->duration_ns)
            return pass->duration_ns > stall->duration_ns + profile->stall_ns;
    }
    return true;
}

static void print_passes(const struct profile *first, uint64_t count, FILE *out)
{
    row_list rows = gather_rows(first, PASS_ROWS);
    struct table table = {0};
    size_t shown = 0;
    size_t repeats = 0;

    for (size_t i = 0; i < rows.count; i++) {
        const struct profile *profile = rows.items[i].profile;
        const struct delay *pass = &profile->long_passes.list.items[rows.items[i].index];

        if (!is_more_than_stall(profile, pass)) {
            repeats++;
        } else if (shown < DELAYS_SHOWN) {
            if (shown++ == 0)
                table = table_of_processes(first, "rlrrrl",
                                           "executor|length|runs|began at (s)|filled by");
            table_add_pid(&table, rows.items[i].profile);
            table_add(&table, profile->executors.items[pass->executor].name);
            table_add(&table, duration_text(pass->duration_ns).text);
            table_add(&table, count_text(pass->runs).text);
            table_add(&table, seconds_text(pass->start_ns).text);
            add_shares(&table, profile, pass);
        }
    }
    free(rows.items);
    if (shown == 0)
        return;
    print_line(out, "Long passes: %s over %s%s", count_text(count).text,
               duration_text(first->stall_ns).text,
               repeats != 0 ? ", some of them for a stall above" : "");
    table_print(&table, out);
    print_rest(out, count, shown);
    fputc('\n', out);
}

static void print_wakes(const struct profile *first, uint64_t count, FILE *out)
{
    row_list rows = gather_rows(first, WAKE_ROWS);

    if (rows.count == 0)
        return;

    struct table table = table_of_processes(first, "rlrllrl",
                                            "task|waited|woken by|executor|began at (s)|filled by");

    print_line(out, "Long wake delays: %s over %s", count_text(count).text,
               duration_text(first->stall_ns).text);
    for (size_t i = 0; i < rows.count && i < DELAYS_SHOWN; i++) {
        const struct profile *profile = rows.items[i].profile;
        const struct delay *wake = &profile->long_wakes.list.items[rows.items[i].index];

        table_add_pid(&table, rows.items[i].profile);
        table_add(&table, profile->tasks.items[wake->task].name);
        table_take(&table, format_text("%s%s", duration_text(wake->duration_ns).text,
                                       wake->is_open ? ", still" : ""));
        table_add(&table, wake->waker != NO_INDEX ? profile->tasks.items[wake->waker].name : "-");
        table_add(&table, profile->executors.items[wake->executor].name);
        table_add(&table, seconds_text(wake->start_ns).text);
        add_shares(&table, profile, wake);
    }
    table_print(&table, out);
    print_rest(out, count, DELAYS_SHOWN);
    fputc('\n', out);
    free(rows.items);
}

void print_delays(const struct profile *first, FILE *out)
{
    const struct process_sums sums = sum_processes(first);

    print_passes(first, sums.long_passes, out);
    print_wakes(first, sums.long_wakes, out);
}
