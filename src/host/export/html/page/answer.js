// The top of the page: the answer in a sentence, what to doubt about it, and how the program died.

const NAME_IN_HEADLINE = 60;
const WARNINGS_SHOWN = 3;
const EVENTS_BESIDE_DEATH = 6;

/**
 * The task with the longest run, if any ran.
 * @param {Report} report
 */
function longestRunner(report) {
    const ran = report.tasks.filter(task => !task.idle && task.max_run_ns > 0);

    return ran.length > 0 ? ran.reduce((a, b) => b.max_run_ns > a.max_run_ns ? b : a) : null;
}

/**
 * Where nothing says which task died, this is the likeliest to have hung.
 * @param {Report} report
 */
function longestOpenRun({executors}) {
    return executors.flatMap(each => each.current ?? [])
        .sort((a, b) => b.running_ns - a.running_ns)[0];
}

/**
 * A run that was open when its process died unseen, and so may have been a stall.
 * @param {Report} report
 */
function unendedRun({executors}) {
    return executors.flatMap(each => each.current ?? []).find(run => run.at_least);
}

/**
 * Takes apart "Ending: CAUSE" or "Ending of PROCESS: CAUSE".
 * @param {Ending} ending
 */
function endingOf(ending) {
    const line = ending.lines[0] ?? '';
    const [, process, cause] = /^Ending(?: of (.*pid \d+))?: (.*)$/s.exec(line) ?? [];

    return {process, cause: cause ?? line};
}

/**
 * @param {PageData} data
 * @returns {Child[]}
 */
function deathHeadline(data) {
    const [{fatal, pid}] = data.deaths;
    const {process, cause} = endingOf(data.deaths[0]);
    // A long name must not cost the pid.
    const subject = process ?
        nameElement(`${shortened(process.replace(/, pid \d+$/, ''), NAME_IN_LINE)}, pid ${pid},`) :
        'It';
    const name = fatal ? fatal.task : process ? null : longestOpenRun(data.report)?.task;
    const task = name ? nameElement(name, NAME_IN_HEADLINE) : null;
    // The lines below give the time, so the headline leaves it out.
    const what = cause.replace(/,? (at an unknown time |after its last sign|at \d+\.\d+ s).*/, '');

    if (what.startsWith('it ')) return [subject, what.slice(2), task && ' while in ', task, '.'];
    if (what.startsWith('the ')) return [capitalised(what), task && ' while in ', task, '.'];
    if (fatal?.in_interrupt) return [subject, ` died in an interrupt: ${what}.`];
    return [subject, ' died', task && ' in ', task, `: ${what}.`];
}

/**
 * @param {Report} report
 * @returns {Child[]}
 */
function stallHeadline({stalls: [worst], stall_count: count}) {
    const executor = element('bdi', shortened(worst.executor, NAME_IN_HEADLINE));

    return [
        nameElement(worst.task, NAME_IN_HEADLINE),
        ...worst.task === worst.executor ? [' stalled'] : [' held up ', executor],
        ` for ${worst.still_running ? 'at least ' : ''}${durationText(worst.duration_ns)}`,
        worst.cause !== 'unknown' && `, ${causeText(worst)}`,
        count > 1 ? `, the worst of ${countText(count)} stalls.` : '.',
    ];
}

/**
 * @param {Report} report
 * @returns {Child[]}
 */
function calmHeadline(report) {
    const longest = longestRunner(report);
    const unended = unendedRun(report);

    if (report.stall_count > 0)
        return [`There were ${counted(report.stall_count, 'stall')}, but none is listed.`];
    if (unended)
        return [
            'No stall was seen, but a run of ', nameElement(unended.task, NAME_IN_HEADLINE),
            ' was not seen to end.'
        ];
    if (report.processes_unwatched)
        return [`No stall was seen, but ${
            counted(report.processes_unwatched, 'process was', 'processes were')} not watched.`];
    if (!longest)
        return [`No task was seen to run in this ${report.range ? 'range' : 'recording'}.`];
    return [
        `No stalls: the longest run was ${durationText(longest.max_run_ns)}, by `,
        nameElement(longest.name, NAME_IN_HEADLINE),
        '.',
    ];
}

/** @param {PageData} data */
function showHeadline(data) {
    const {report, ending} = data;
    const headline = byId('headline');
    const events = `${counted(report.events, 'event')} in ${durationText(report.duration_ns)}`;

    if (ending.is_death) {
        fill(
            headline, ...deathHeadline(data),
            data.death_count > 1 &&
                ` ${counted(data.death_count - 1, 'more process', 'more processes')} died too.`);
    } else if (report.problems.length > 0) {
        fill(headline, ...problemSentence(report.problems[0]));
    } else if (report.stalls.length > 0) {
        fill(headline, ...stallHeadline(report));
    } else {
        fill(headline, ...calmHeadline(report));
        if (!unendedRun(report)) headline.className = 'calm';
    }
    fill(
        byId('extent'), events,
        report.lost_events > 0 && `, and ${countText(report.lost_events)} lost`, '. ',
        !ending.is_death && ending.lines.length > 0 && `${ending.lines[0]}.`);
}

/** @param {Report} report */
function rangeCaution({range}) {
    if (!range) return null;

    const since = range.since_ns === null ? 'the start' : `${secondsText(range.since_ns)} s`;
    const until = range.until_ns === null ? 'the end' : `${secondsText(range.until_ns)} s`;

    return element(
        'p', element('b', 'Only a part is shown: '), `from ${since} to ${until}. `,
        'Figures are of that range, but a stall that overlaps it keeps its whole length.');
}

/** @param {Report} report */
function leftOutCaution(report) {
    const lists = Object.entries(report.rows_left_out ?? {}).filter(([, count]) => count > 0);
    const words = lists.map(([list, count]) => `${countText(count)} ${list.replace(/_/g, ' ')}`);

    return words.length > 0 &&
        element(
               'p', element('b', 'Left out to keep this page small: '), `${words.join(', ')}. `,
               'The recording has them.');
}

/** @param {Report} report */
function showCautions(report) {
    const warnings = report.warnings.map(text => element('p', element('b', 'Warning: '), text));
    const folded = warnings.splice(WARNINGS_SHOWN);
    const cautions = [
        !report.complete &&
            element(
                'p', element('b', 'The recording is damaged. '),
                'This page has what could be read.'),
        rangeCaution(report),
        leftOutCaution(report),
        ...warnings,
        folded.length > 0 &&
            element(
                'details', element('summary', counted(folded.length, 'more warning')), ...folded),
    ];

    if (cautions.some(Boolean)) fill(byId('cautions'), ...cautions);
}

/**
 * @param {PageData} data
 * @param {Death} death
 * @param {Timeline} timeline
 */
function deathElement(data, death, timeline) {
    const {process, cause} = endingOf(death);
    const card = element(
        'div.card',
        element('h2', 'How ', process ? nameElement(process) : 'it', process ? ', died' : ' died'));
    const events = death.events.slice(-EVENTS_BESIDE_DEATH);
    const {fatal} = death;

    for (const line of [capitalised(cause), ...death.lines.slice(1)])
        card.append(element('p', line.trim()));
    if (fatal !== null && fatal.frames.length > 0) card.append(stackElement(fatal.frames));
    if (fatal?.stack_truncated && fatal.tid !== null)
        card.append(element('p.quiet', 'The rest of the stack is not known.'));
    if (!timeline.isEmpty)
        card.append(
            button('button.link', () => timeline.jumpToEnd(death), 'Show the end on the timeline'));

    const earlier = events.length < death.events.length && death === data.deaths[0] &&
        withAttributes(element('a', 'earlier events'), {href: '#last-events'});
    const heading = element('div.bar', element('h2', 'Just before'), earlier);

    return element(
        'div.pair', card,
        events.length > 0 && element('div', heading, eventTable(data, events, timeline, true)));
}

/**
 * @param {PageData} data
 * @param {Timeline} timeline
 */
function showDeaths(data, timeline) {
    const more = data.death_count - data.deaths.length;

    fill(
        byId('death'), ...data.deaths.map(death => deathElement(data, death, timeline)),
        more > 0 &&
            element('p', `${counted(more, 'more death is', 'more deaths are')} not shown.`));
}
