// Sets up the timeline's section, with its legend and its notes on what is not shown.

const NAME_IN_LEGEND = 40;

/** Events that cover less of the timeline than this are too thin to see when zoomed out. */
const LEAST_SHARE_OF_EVENTS = 0.2;

/**
 * Each task's button leaves only its runs in colour, which tells apart those that look alike.
 * @param {Timeline} timeline
 */
function legendOfTasks(timeline) {
    const indices = new Map(timeline.data.names.map((name, index) => [name, index]));
    const ran = timeline.report.tasks.filter(task => !task.idle && indices.has(task.name));
    const names = [...new Set(ran.map(task => task.name))];
    const buttons = names.slice(0, 2 * TASK_COLOURS.length).map(name => {
        const index = indices.get(name) ?? 0;
        const colour = swatch('running');
        const toggle = button('button', () => {
            timeline.highlight = timeline.highlight === index ? -1 : index;
            for (const each of buttons)
                each.setAttribute(
                    'aria-pressed', String(each === toggle && timeline.highlight >= 0));
            timeline.repaint();
        }, colour, nameElement(name, NAME_IN_LEGEND));

        colour.style.background = timeline.colours[index];
        return withAttributes(toggle, {'aria-pressed': 'false', title: 'Highlight its runs'});
    });

    return buttons.map(toggle => element('li', toggle));
}

/** @param {Timeline} timeline */
function legendOfMarks({data, lanes, eventsFrom}) {
    /** @type {(kind: string, words: string) => HTMLElement} */
    const mark = (kind, words) => element('li.mark.quiet', swatch(kind), words);

    return [
        data.stalls.length > 0 && mark('stall', 'stall, above the runs'),
        lanes.some(lane => lane.interrupts.items.length > 0) &&
            mark('interrupts', 'interrupts, below the runs'),
        lanes.some(lane => lane.waits.items.length > 0) && mark('ready', 'ready, and not running'),
        data.summarised_count > 0 && mark('summary', 'summary of short runs'),
        (eventsFrom > 0 || lanes.some(lane => lane.gaps.items.length > 0)) &&
            mark('unknown', 'events lost'),
    ];
}

/** @param {Timeline} timeline */
function timelineNotes(timeline) {
    const {data, report, eventsFrom} = timeline;
    const notes = [];

    if (data.summarised_count > 0) {
        notes.push([
            `To keep this page small, ${countText(data.summarised_count)} of ` +
                `${countText(data.run_count)} runs and interrupts are summarised, each shorter ` +
                `than ${durationText(data.grain_ns)}. For full detail, open the output of `,
            element('code', 'kymo convert -o x.pftrace'),
            ' in Perfetto, or cut a range with ',
            element('code', '--since'),
            ' and ',
            element('code', '--until'),
            '.',
        ]);
    }
    if (report.lost_events > 0) {
        notes.push(
            [`${counted(report.lost_events, 'event was', 'events were')} lost, as a ring ` +
             'overwrites its oldest. Where the timeline is hatched, blank does not mean idle.']);
    }
    if (eventsFrom > 0 && !timeline.isEmpty) {
        notes.push([
            `The events cover the last ${durationText(data.length_ns - eventsFrom)}. ` +
                `Before ${timeline.uptimeText(eventsFrom)}, only long runs are known.`,
            timeline.wholeFrom > eventsFrom &&
                ` Some are missing up to ${timeline.uptimeText(timeline.wholeFrom)}.`
        ]);
    }
    if (data.lanes_left_out > 0)
        notes.push([
            `${counted(data.lanes_left_out, 'more executor has', 'more executors have')} no lane.`
        ]);
    return notes.map(note => element('li', ...note));
}

/** @param {PageData} data */
function emptyTimelineWords({report, last_events: events}) {
    const hasRuns = longestRunner(report) !== null;
    const where = report.range ? 'This range' : 'The recording';

    return [
        element('b', 'There is nothing to draw. '),
        hasRuns ?
            `${where} has totals for its tasks, but none of their runs is left in its events.` :
            `${where} has no task switches, so nothing says which task ran when.`,
        ` It has ${counted(report.events, 'event')} in ${durationText(report.duration_ns)}`,
        ...events.length > 0 ?
            [': the last are below, and ', element('code', 'kymo print'), ' lists them all.'] :
            ['.'],
    ];
}

/**
 * @param {PageData} page
 * @param {Timeline} timeline
 */
function showTimeline(page, timeline) {
    const {data, eventsFrom, lanes, view} = timeline;
    const eventsNs = data.length_ns - eventsFrom;

    fill(byId('timeline-notes'), ...timelineNotes(timeline));
    if (timeline.isEmpty) {
        fill(byId('no-timeline'), ...emptyTimelineWords(page));
        return;
    }

    byId('chart').hidden = byId('controls').hidden = false;
    byId('lanes-height').style.height = `${AXIS_HEIGHT + lanes.length * view.laneHeight}px`;
    for (const step of ['next', 'previous', 'earlier', 'later'])
        byId(`${step}-stall`).hidden = data.stalls.length === 0;
    byId('show-events').hidden = timeline.wholeFrom === 0 || timeline.wholeFrom >= data.length_ns;
    fill(byId('legend'), ...legendOfTasks(timeline), ...legendOfMarks(timeline));

    listenToKeys(timeline);
    new PlotPointer(timeline).listen();
    listenToOverview(view);
    byId('lanes').addEventListener('scroll', () => timeline.repaint());
    // This also paints for the first time.
    new ResizeObserver(() => {
        layOutTimeline(timeline);
        paintTimeline(timeline);
    }).observe(byId('lanes'));
    // A move to another screen can change the pixel density without changing any size.
    addEventListener('resize', () => timeline.repaint());

    if (eventsNs > 0 && eventsNs < LEAST_SHARE_OF_EVENTS * data.length_ns &&
        (timeline.isDeath || data.stalls.length === 0))
        view.show(eventsFrom, eventsNs);
    else
        timeline.showAll();
}
