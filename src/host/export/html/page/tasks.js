// The table of tasks.

const TASKS_SHOWN = 25;

/**
 * The length of a task's longest run, which leads to that run if the timeline reaches it.
 * @param {Task} task
 * @param {Timeline} timeline
 */
function longestRunElement(task, timeline) {
    const text = durationText(task.max_run_ns);

    if (task.max_run_end_ns === null || !timeline.hasUptime(task.max_run_end_ns)) return text;

    const link = button('button.link', () => timeline.jumpToLongestRun(task), text);

    return withAttributes(link, {title: 'Show this run on the timeline'});
}

/**
 * It sorts by the slow end of each histogram.
 * @param {string} heading
 * @param {(task: Task) => Spread|null|undefined} spreadOf
 * @param {string} noun
 * @param {LengthScale} scale
 * @returns {Column<Task>}
 */
function spreadColumn(heading, spreadOf, noun, scale) {
    return {
        heading,
        kind: 'spread',
        below: scale.labels(),
        key: task => spreadOf(task)?.p99_ns ?? null,
        cell: task => scale.histogram(spreadOf(task), noun),
    };
}

/**
 * @param {Report} report
 * @param {Task[]} tasks
 * @param {LengthScale} scale
 * @param {Timeline} timeline
 * @returns {(Column<Task>|false)[]}
 */
function taskColumns(report, tasks, scale, timeline) {
    // Executors count the tasks that were left out of the page, too.
    const allRunsNs = Math.max(
        tasks.reduce((sum, task) => sum + task.run_ns, 0),
        report.rows_left_out?.tasks ? report.executors.reduce((sum, e) => sum + e.run_ns, 0) : 0);
    const hasLengths = tasks.some(task => task.run_lengths);
    const hasWakes = tasks.some(task => task.wakes);
    const pid = pidColumn(report);

    return [
        {heading: 'Task', kind: 'name-cell', key: t => t.name, cell: t => nameElement(t.name)},
        pid && {...pid, key: task => task.pid ?? null},
        figureColumn('Run time', task => task.run_ns, durationText),
        figureColumn('Share', task => task.run_ns, ns => shareText(ns, allRunsNs)),
        figureColumn('Runs', task => task.runs, countText),
        hasLengths && figureColumn('~p50', task => task.run_lengths?.p50_ns ?? null, durationText),
        hasLengths && figureColumn('~p99', task => task.run_lengths?.p99_ns ?? null, durationText),
        {
            heading: 'Longest',
            kind: 'number',
            key: task => task.max_run_ns,
            cell: task => longestRunElement(task, timeline),
        },
        hasLengths && spreadColumn('Run lengths', task => task.run_lengths, 'run', scale),
        hasWakes && figureColumn('Wakes', task => task.wakes ?? null, countText),
        hasWakes &&
            figureColumn(
                'Worst wait', t => t.wakes ? t.max_wake_delay_ns ?? null : null, durationText),
        tasks.some(task => task.wake_delays) &&
            spreadColumn('Wake delays', task => task.wake_delays, 'delay', scale),
    ];
}

/**
 * @param {Table<Task>} table
 * @param {Task[]} tasks
 */
function taskFilter(table, tasks) {
    const input = document.createElement('input');

    input.type = 'search';
    input.addEventListener('input', () => {
        const wanted = input.value.toLowerCase();

        table.show(tasks.filter(task => task.name.toLowerCase().includes(wanted)));
    });
    return element('p', element('label', `Find among ${countText(tasks.length)} tasks: `, input));
}

/**
 * @param {Report} report
 * @param {Timeline} timeline
 */
function showTasks(report, timeline) {
    const section = byId('tasks');
    const tasks = report.tasks.filter(task => !task.idle);

    if (tasks.length === 0) {
        section.append(element('p', 'None ran.'));
        return;
    }

    const spreads =
        tasks.flatMap(task => [task.run_lengths, task.wake_delays].flatMap(one => one ?? []));
    const scale = new LengthScale(spreads, report.stall_threshold_ns);
    const table =
        new Table('Tasks', taskColumns(report, tasks, scale, timeline), tasks, TASKS_SHOWN);
    const notes = element(
        'p.quiet', 'Share is of the time in all runs. ',
        tasks.some(task => task.wakes) &&
            'A wait, or wake delay, lasts from a wake-up to the run. ',
        tasks.length < report.tasks.length && 'Idle tasks are left out. ',
        spreads.length > 0 &&
            'Histograms share one logarithmic scale, with a line at each tenfold. ',
        spreads.length > 0 && scale.hasThreshold && 'The dashed line is the stall threshold. ',
        !tasks.some(task => task.wakes) && 'No wake-ups were recorded.');

    table.sortBy(table.columns.filter(column => column.heading === 'Run time')[0]);
    section.classList.toggle('has-two-histograms', tasks.some(task => task.wake_delays));
    if (tasks.length > TASKS_SHOWN) section.append(taskFilter(table, tasks));
    section.append(table.element, notes);
}
