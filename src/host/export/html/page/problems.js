// A preemptive kernel's problems, and the table of interrupts.

const PROBLEMS_SHOWN = 5;
const INTERRUPTS_SHOWN = 10;

/**
 * @param {Problem} problem
 * @returns {Child[]}
 */
function problemSentence({kind, task, object, holder, duration_ns, deadline_ns, still_open}) {
    const subject = nameElement(task, NAME_IN_HEADLINE);
    const length = durationText(duration_ns);
    const waited = ` ${still_open ? 'has waited' : 'waited'} ${length}`;

    if (kind === 'starved') return ['Starved: ', subject, `${waited} to run.`];
    if (kind === 'missed_deadline') {
        return [
            'Missed deadline: ', subject,
            ` ${still_open ? 'has taken' : 'took'} ${length}, and has ${
                durationText(deadline_ns ?? 0)}.`
        ];
    }
    return [
        kind === 'deadlock' ? 'Deadlock: ' : 'Priority inversion: ', subject, `${waited} for `,
        nameElement(object ?? 'a lock', NAME_IN_HEADLINE), ', held by ',
        nameElement(holder, NAME_IN_HEADLINE), '.'
    ];
}

/**
 * @param {Problem} problem
 * @param {Timeline} timeline
 */
function problemElement(problem, timeline) {
    const where = {executor: problem.task, pid: problem.pid};
    const jump = () => timeline.jumpToUptime(
        problem.start_ns, problem.duration_ns, where, problemSentence(problem));
    const shares = problem.blamed.flatMap(
        ({task, ns}, i) => [i > 0 && ', ', nameElement(task), ` ${durationText(ns)}`]);

    return element(
        'li', ...problemSentence(problem), ' ',
        ...problem.kind === 'deadlock' ?
            [] :
            [
                `The time went${problem.blamed_is_estimate ? ', by estimate,' : ''} to `, ...shares,
                '. '
            ],
        !timeline.isEmpty && button('button.link', jump, 'Show it'));
}

/**
 * @param {Report} report
 * @param {Timeline} timeline
 */
function showProblems({problems, problem_count: count}, timeline) {
    const list = element('ul');
    const more = fillLazily(list, problems, PROBLEMS_SHOWN, row => problemElement(row, timeline));

    if (count > 0) fill(byId('problems'), element('h2', counted(count, 'problem')), list, more);
}

/** @param {Report} report */
function showInterrupts(report) {
    /** @type {(Column<Interrupt>|false)[]} */
    const columns = [
        {heading: 'Interrupt', kind: 'name-cell', key: r => r.name, cell: r => nameElement(r.name)},
        pidColumn(report),
        figureColumn('Count', row => row.count, countText),
        figureColumn('Total', row => row.total_ns, durationText),
        figureColumn('Longest', row => row.max_ns, durationText),
        figureColumn('A second', row => row.per_second, rate => rate.toFixed(1)),
    ];

    if (report.interrupts.length > 0) {
        fill(
            byId('interrupts'), element('h2', 'Interrupts'),
            new Table('Interrupts', columns, report.interrupts, INTERRUPTS_SHOWN).element);
    }
}
