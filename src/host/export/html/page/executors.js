// Where each executor's time went, as a stacked bar and as figures.

const EXECUTORS_SHOWN = 32;

/** @type {{kind: string, nsOf: (executor: Executor) => number}[]} */
const USES_OF_TIME = [
    {kind: 'running', nsOf: executor => executor.run_ns},
    {kind: 'interrupts', nsOf: executor => executor.interrupt_ns},
    {kind: 'overhead', nsOf: executor => executor.overhead_ns},
    {kind: 'idle', nsOf: executor => executor.idle_ns},
    {kind: 'unknown', nsOf: executor => executor.unknown_ns},
];

/** @param {Executor} executor */
function executorTime(executor) {
    return USES_OF_TIME.reduce((sum, use) => sum + use.nsOf(executor), 0);
}

/** @param {Executor} executor */
function stackedBar(executor) {
    const parts = USES_OF_TIME.filter(use => use.nsOf(executor) > 0).map(({kind, nsOf}) => {
        const part = element(`span.is-${kind}`);

        part.style.width = `${100 * nsOf(executor) / executorTime(executor)}%`;
        part.title = `${kind} ${durationText(nsOf(executor))}`;
        return part;
    });
    const label = parts.map(part => part.title).join(', ') || 'no time';

    return withAttributes(element('div.shares', ...parts), {role: 'img', 'aria-label': label});
}

/** @param {Executor} executor */
function currentRunWords({current}) {
    if (!current) return '-';
    return [
        nameElement(current.task),
        `, for ${current.at_least ? 'at least ' : ''}${durationText(current.running_ns)}`,
    ];
}

/** @param {Report} report */
function showExecutors(report) {
    const {executors} = report;
    const uses = USES_OF_TIME.filter(use => use.kind !== 'unknown' || executors.some(use.nsOf));
    /** @type {Column<Executor>[]} */
    const shares = uses.map(({kind, nsOf}) => ({
                                heading: capitalised(kind),
                                kind: 'number',
                                before: swatch(kind),
                                cell: row => shareText(nsOf(row), executorTime(row)),
                            }));
    /** @type {(Column<Executor>|false)[]} */
    const columns = [
        {heading: 'Executor', cell: row => nameElement(row.name)},
        pidColumn(report),
        {heading: 'Time', kind: 'number', cell: row => durationText(executorTime(row))},
        {heading: 'Where it went', kind: 'shares-cell', cell: stackedBar},
        ...shares,
        {heading: 'At the end', kind: 'name-cell', cell: currentRunWords},
    ];

    byId('executors')
        .append(
            executors.length > 0 ?
                new Table('Executors', columns, executors, EXECUTORS_SHOWN).element :
                element('p', 'The recording has none.'));
}
