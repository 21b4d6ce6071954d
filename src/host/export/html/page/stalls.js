// The stalls: the worst with its stack, the list, the groups, and delays that no stall explains.

const STALLS_SHOWN = 5;
const GROUPS_SHOWN = 4;
const FRAMES_SHOWN = 12;
const FRAMES_IN_LINE = 4;
const NAME_IN_LINE = 40;
const MIXED_PERCENT = 15;
/** @type {Record<string, string>} */
const WAIT_WORDS = {
    file: 'a file',
    socket: 'a socket',
    pipe: 'a pipe',
    lock: 'a lock',
    gil: 'the GIL',
    thread: 'a thread',
    process: 'a process',
};

/** @param {string} path */
function baseName(path) {
    return path.slice(path.lastIndexOf('/') + 1);
}

/** @param {Frame} frame */
function frameLine(frame) {
    const place = frame.file === null ? null : `${baseName(frame.file)}:${frame.line}`;
    const address =
        frame.module === null ? frame.offset : `${baseName(frame.module)}+${frame.offset}`;

    return element(
        'li', element('bdi', frame.function ?? place ?? address ?? '?'),
        frame.function !== null && place !== null && element('bdi.place', ` at ${place}`));
}

/** @param {Frame[]} frames Innermost first. */
function stackElement(frames) {
    const list = withAttributes(element('ol.stack'), {start: '0', 'aria-label': 'Stack'});
    const first = frames.length <= FRAMES_SHOWN + 2 ? frames.length : FRAMES_SHOWN;

    return element('div.frames', list, fillLazily(list, frames, first, frameLine));
}

/** @param {{stack_uncertain: boolean}|undefined} why */
function doubtElement(why) {
    return why?.stack_uncertain === true &&
        element('p.quiet', 'Inferred from its memory, it was probably at:');
}

/** @param {Explanation} why */
function waitElement({waiting_for: wait}) {
    if (!wait || (wait.kind === 'timer' && wait.name === null)) return null;

    const frames = wait.frames ?? [];

    return element(
        'div.wait',
        element(
            'p', `It waited for ${WAIT_WORDS[wait.kind] ?? wait.kind}`, wait.name !== null && ': ',
            wait.name !== null && element('b', nameElement(wait.name)),
            frames.length > 0 ? ', which was at:' : '.'),
        doubtElement(wait), frames.length > 0 && stackElement(frames));
}

/**
 * The stack, or why there is none.
 * @param {Explanation} why
 * @returns {Child[]}
 */
function explanationElements(why) {
    if (why.stack.length > 0) {
        return [
            doubtElement(why),
            stackElement(why.frames),
            why.stack_truncated && element('p.quiet', 'Truncated: its callers could not be found.'),
            waitElement(why),
        ];
    }
    if (why.cause !== 'unknown')
        return [element('p.quiet', 'No stack could be taken. The text report below may say why.')];
    if (why.pid === undefined)
        return [element('p.quiet', 'RTEMS and firmware record no cause or stack for a stall.')];
    return [element(
        'p.quiet', 'Its cause and stack were not sampled. ', element('code', 'kymo run'), ' and ',
        element('code', 'kymo save --follow'), ' take them as a stall happens.')];
}

/**
 * The shares of the causes, where more than one has a fair share.
 * @param {Stall} stall
 */
function splitText({computing_ns, blocked_ns, descheduled_ns}) {
    const parts = {computing: computing_ns, blocked: blocked_ns, descheduled: descheduled_ns};
    const sum = (computing_ns ?? 0) + (blocked_ns ?? 0) + (descheduled_ns ?? 0);
    const shares = Object.entries(parts).flatMap(([cause, ns]) => {
        const percent = Math.round(100 * (ns ?? 0) / sum);

        return percent >= MIXED_PERCENT ? `${percent}% ${cause}` : [];
    });

    return shares.length > 1 && ` (${shares.join(', ')})`;
}

/**
 * @param {Stall} stall
 * @returns {Child[]}
 */
function stallSentence(stall) {
    return [
        element('b', nameElement(stall.task, NAME_IN_HEADLINE)),
        ` ran for ${durationText(stall.duration_ns)}`,
        ...stall.executor === stall.task ? [] :
                                           [' on ', nameElement(stall.executor, NAME_IN_HEADLINE)],
        ` from ${secondsText(stall.start_ns)} s`,
        stall.time !== null && ` (${timeText(stall.time)})`,
        stall.cause !== 'unknown' && ', ',
        stall.cause !== 'unknown' && element('b', causeText(stall)),
        splitText(stall),
        ...stall.test === null ? [] : [', during ', nameElement(stall.test)],
        stall.still_running ? ', and was not seen to end.' : '.',
    ];
}

/**
 * @param {Report} report
 * @param {Timeline} timeline
 */
function stallTable(report, timeline) {
    const ranks = new Map(report.stalls.map((stall, rank) => [stall, rank]));
    const pid = pidColumn(report);
    /** @type {(Column<Stall>|false)[]} */
    const columns = [
        {heading: '#', kind: 'number', cell: stall => countText((ranks.get(stall) ?? 0) + 1)},
        {
            heading: 'Task',
            kind: 'name-cell',
            key: stall => stall.task,
            // The click goes on to the row. The button is there for the keyboard.
            cell: stall => button('button.link', () => {}, nameElement(stall.task)),
        },
        {
            heading: 'Length',
            key: stall => stall.duration_ns,
            kind: 'number',
            cell: stall => (stall.still_running ? '\u2265 ' : '') + durationText(stall.duration_ns),
        },
        pid && {...pid, key: stall => stall.pid ?? null},
        report.stalls.some(stall => stall.executor !== stall.task) && {
            heading: 'Executor',
            kind: 'name-cell',
            key: stall => stall.executor,
            cell: stall => nameElement(stall.executor)
        },
        report.stalls.some(stall => stall.cause !== 'unknown') &&
            {heading: 'Cause', kind: 'name-cell', key: causeText, cell: causeText},
        report.start_time === null && {
            heading: 'Began at (s)',
            kind: 'number',
            rises: true,
            key: stall => stall.start_ns,
            cell: stall => secondsText(stall.start_ns, 6)
        },
        report.start_time !== null && {
            heading: 'Time',
            kind: 'number',
            rises: true,
            key: stall => stall.start_ns,
            cell: stall => timeText(stall.time)
        },
    ];
    const table = new Table('Stalls', columns, report.stalls, STALLS_SHOWN, (line, stall) => {
        line.className = 'jumps';
        line.addEventListener('click', () => timeline.jumpToStall(ranks.get(stall) ?? 0));
    });

    timeline.stallOrder = () => table.sortedRows().map(stall => ranks.get(stall) ?? 0);
    timeline.onSelect = selection => {
        const order = timeline.stallOrder();

        [...table.body.children].forEach(
            (line, index) =>
                line.setAttribute('aria-current', String(order[index] === selection?.stall)));
    };
    return table.element;
}

/**
 * The innermost functions that have names, which tell one group from another at a glance.
 * @param {Frame[]} frames
 */
function callsText(frames) {
    const names = frames.flatMap(frame => frame.function ?? []).slice(0, FRAMES_IN_LINE);

    return names.map(name => shortened(name, NAME_IN_LINE)).join(' < ');
}

/** @param {StallGroup} group */
function groupElement(group) {
    const figures = group.count === 1 ?
        `1 stall of ${durationText(group.total_ns)}` :
        `${countText(group.count)} stalls, ${durationText(group.total_ns)} in all, ` +
            `the longest ${durationText(group.longest_ns)}`;
    const summary = element(
        'summary', element('b', nameElement(group.task, NAME_IN_HEADLINE)), `: ${figures}`,
        group.cause !== 'unknown' && `, ${causeText(group)}`,
        element(
            'span.calls.quiet', group.stack_uncertain && 'probably at ', callsText(group.frames)));

    return element('details', summary, ...explanationElements(group));
}

/**
 * A few stalls need no groups if they are all alike, or if none has a cause.
 * @param {Report} report
 */
function groupsElement({stall_groups: groups, stall_count: count}) {
    const addsNothing = groups.length === 1 || groups.every(group => group.cause === 'unknown');

    if (groups.length === 0 || (count <= STALLS_SHOWN && addsNothing)) return null;

    const list = element('div');
    const more = fillLazily(list, groups, GROUPS_SHOWN, groupElement);
    const heading = element('h3', 'Grouped by task, cause and stack');

    return withAttributes(element('div', heading, list, more), {id: 'stall-groups'});
}

/**
 * The worst of the delays that many short runs made, which no list of stalls would show.
 * @param {Delay[]} delays
 * @param {(delay: Delay) => Child[]} begin The first words about it.
 * @param {Report} report
 * @param {Timeline} timeline
 */
function delayElement(delays, begin, report, timeline) {
    const worst = delays.find(
        delay => !report.stalls.some(
            stall => stall.executor === delay.executor && stall.pid === delay.pid &&
                stall.start_ns < delay.start_ns + delay.duration_ns &&
                delay.start_ns < stall.start_ns + stall.duration_ns));

    if (!worst) return null;

    const [filler] = worst.filled_by;
    const words = () =>
        [...begin(worst), ` ${durationText(worst.duration_ns)}`,
         ...filler ?
             [
                 `, with ${durationText(filler.run_ns)} in ${counted(filler.runs, 'run')} of `,
                 nameElement(filler.task)
             ] :
             [],
         '. '];
    const jump = () => timeline.jumpToUptime(worst.start_ns, worst.duration_ns, worst, words());

    return element('p', ...words(), !timeline.isEmpty && button('button.link', jump, 'Show it'));
}

/**
 * @param {Report} report
 * @param {Timeline} timeline
 */
function delayElements(report, timeline) {
    return [
        delayElement(
            report.long_passes, pass => ['A pass of ', nameElement(pass.executor), ' took'], report,
            timeline),
        delayElement(
            report.long_wake_delays, wake => ['Once woken, ', nameElement(wake.task), ' waited'],
            report, timeline),
    ];
}

/**
 * @param {Report} report
 * @param {Timeline} timeline
 */
function noStallsElement(report, timeline) {
    const longest = longestRunner(report);
    const threshold = durationText(report.stall_threshold_ns);
    const unended = unendedRun(report);

    if (unended) {
        return element(
            'p', `No run was seen to pass the stall threshold of ${threshold}, but one of `,
            nameElement(unended.task),
            ` was open at the last sign of life. It lasted at least ${
                durationText(unended.running_ns)}, and may have hung.`);
    }
    return longest &&
        element(
               'p', `No run was seen to pass the stall threshold of ${threshold}. The longest was `,
               longestRunElement(longest, timeline), ', by ', nameElement(longest.name), '.');
}

/**
 * @param {Report} report
 * @param {Timeline} timeline
 */
function showStalls(report, timeline) {
    const [worst] = report.stalls;
    const section = byId('stalls');

    if (!worst) {
        const calm = report.stall_count === 0 && noStallsElement(report, timeline);

        fill(section, calm, ...delayElements(report, timeline));
        section.hidden = section.childElementCount === 0;
        return;
    }

    const card = element(
        'div.card', element('h2', report.stall_count > 1 ? 'The worst stall' : 'The stall'),
        element('p', ...stallSentence(worst)), profileElement(timeline, 0),
        ...explanationElements(worst));
    const heading =
        `${counted(report.stall_count, 'stall')} over ${durationText(report.stall_threshold_ns)}`;
    const isCut = report.stalls.length < report.stall_count;
    const left = element('div', card);
    const right = element(
        'div', element('h2', heading, isCut && `: the worst ${countText(report.stalls.length)}`),
        stallTable(report, timeline));
    const shorter = worst.stack.length > 0 ? right : left;

    shorter.append(...nodesOf([groupsElement(report), ...delayElements(report, timeline)]));
    fill(section, element('div.pair', left, right));
}
