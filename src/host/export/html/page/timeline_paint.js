// Paints the timeline around its lanes: the axis, the selection, the death and the overview.

const LEAST_NAMES_WIDTH = 72;
const TASK_NAME_IN_LANE = 16;
const MOST_NAMES_SHARE = 0.2;

/**
 * Round uptimes that are far enough apart for their labels.
 * @param {Pen} pen
 * @param {Timeline} timeline
 */
function axisTicks(pen, timeline) {
    const {view} = timeline;
    const last = timeline.uptimeAt(view.to);

    for (let power = 0;; power++) {
        const decimals = Math.max(0, 9 - power);
        const room = Math.max(pen.widthOf(`${secondsText(last, decimals)} s`) + 20, 70);
        const factor = [1, 2, 5].find(each => each * 10 ** power >= room * view.nsPerPixel);

        if (factor === undefined) continue;

        const step = BigInt(factor) * 10n ** BigInt(power);
        const first = (timeline.uptimeAt(Math.ceil(view.from)) + step - 1n) / step * step;
        const ticks = [];

        for (let uptime = first; uptime <= last; uptime += step) {
            const x = view.xAt(Number(uptime - timeline.origin));

            ticks.push({x, text: `${secondsText(uptime, decimals)} s`});
        }
        return ticks;
    }
}

/**
 * @param {Pen} pen
 * @param {Timeline} timeline
 * @param {{x: number, text: string}[]} ticks
 */
function paintAxis(pen, timeline, ticks) {
    const {view, data, deaths, lanes} = timeline;
    const ends = deaths.length > 0 ? deaths : [{at_ns: data.fatal_ns, pid: undefined}];
    const colour = deaths.length > 0 ? pen.alarm : pen.quiet;
    const flags = ends.flatMap(({at_ns: at, pid}) => {
        const box = at !== null && view.boxOf(at, at, 2);
        const word = deaths.length === 0 ? 'Exited' :
            timeline.isOfSeveral()       ? `${pid} died` :
                                           'Died';
        const width = pen.widthOf(word) + 10;

        return box ? {box, pid, word, width, x: Math.max(view.left, box.x + box.width - width)} :
                     [];
    });

    for (const {box, pid} of flags) {
        pen.box(colour, box.x + box.width - 1, 2, 1, pen.height);
        lanes.forEach((lane, index) => {
            if (isOfProcess(lane, pid))
                pen.box(colour, box.x - 1, view.topOf(index), box.width + 2, view.laneHeight);
        });
    }
    pen.box(pen.paper, 0, 0, pen.width, AXIS_HEIGHT);
    pen.box(pen.rule, 0, AXIS_HEIGHT - 1, pen.width, 1);
    pen.label(pen.quiet, ['uptime'], 2, AXIS_HEIGHT / 2, view.left);
    for (const {x, text} of ticks) {
        pen.box(pen.rule, x, 4, 1, AXIS_HEIGHT - 4);
        if (!flags.some(flag => x + 4 + pen.widthOf(text) > flag.x && x < flag.x + flag.width))
            pen.label(pen.quiet, [text, ''], x + 4, AXIS_HEIGHT / 2, pen.width - x - 4);
    }
    for (const {box, word, width, x} of flags.reverse()) {
        pen.box(colour, box.x, 2, box.width, AXIS_HEIGHT);
        pen.box(colour, x, 2, width, AXIS_HEIGHT - 5);
        pen.label(pen.paper, [word], x + 5, AXIS_HEIGHT / 2 - 1, width);
    }
}

/**
 * @param {Pen} pen
 * @param {Timeline} timeline
 */
function paintSelection(pen, {view, selection}) {
    const box = selection && view.boxOf(selection.from, selection.to, 2);

    if (!selection || !box) return;

    const top = view.topOf(selection.lane);

    // Its edges go through every lane, to show what the others were doing then.
    pen.box(pen.link, box.x, 0, 1, pen.height);
    pen.box(pen.link, box.x + box.width - 1, 0, 1, pen.height);
    if (selection.track?.kind === 'interrupt')
        pen.frame(pen.ink, box.x, top + view.interruptsTop, box.width, INTERRUPT_HEIGHT);
    else if (selection.lane >= 0)
        pen.frame(pen.ink, box.x, top + view.runsTop, box.width, view.runHeight);
}

/**
 * The whole recording: its load, stalls and death, with a frame around the part in view.
 * @param {Timeline} timeline
 */
function paintOverview(timeline) {
    const {view, data} = timeline;
    const pen = new Pen(byId('overview'));
    /** @param {number} time */
    const xAt = time => view.left + view.width * time / view.length;
    const frameWidth = Math.max(xAt(view.to) - xAt(view.from), 4);

    pen.label(pen.quiet, ['overview'], 2, pen.height / 2, view.left - 4);
    pen.box(pen.panel, view.left, 0, view.width, pen.height);
    pen.context.globalAlpha = 0.45;
    pen.box(pen.hatching, view.left, 0, xAt(timeline.eventsFrom) - view.left, pen.height);
    timeline.loadByColumn().forEach((load, column) => {
        const height = load > 0 ? Math.max(1, load * (pen.height - 8)) : 0;

        pen.box(pen.quiet, view.left + column, pen.height - height, 1, height);
    });
    pen.context.globalAlpha = 1;
    for (const [, from, to] of data.stalls)
        pen.box(pen.alarm, xAt(from), 2, Math.max(xAt(to) - xAt(from), 2), 5);
    for (const {at_ns: at} of timeline.deaths) {
        if (at !== null) pen.box(pen.alarm, xAt(at) - 1, 0, 2, pen.height);
    }
    pen.frame(pen.link, xAt(view.from), 1, frameWidth, pen.height - 2);
}

/**
 * Fits the canvas to the lanes in sight, and the column of names to the names.
 * @param {Timeline} timeline
 */
function layOutTimeline(timeline) {
    const {view, lanes} = timeline;
    const scroller = byId('lanes');


    byId('plot').style.height = `${scroller.clientHeight}px`;
    byId('overview').style.width = `${scroller.clientWidth}px`;

    const pen = new Pen(byId('plot'));
    const names = lanes.flatMap(
        lane => lane.isOfTask ? shortened(lane.name, TASK_NAME_IN_LANE) :
                                [lane.name, timeline.hasProcesses && lane.process || '']);
    const wanted = Math.max(...names.map(name => pen.widthOf(name))) + 12;

    view.left =
        Math.ceil(Math.max(LEAST_NAMES_WIDTH, Math.min(wanted, pen.width * MOST_NAMES_SHARE)));
    view.width = Math.max(1, pen.width - view.left - RIGHT_MARGIN);
}

/** @param {Timeline} timeline */
function paintTimeline(timeline) {
    const {view, lanes} = timeline;
    const pen = new Pen(byId('plot'));
    const ticks = axisTicks(pen, timeline);

    view.scrollTop = byId('lanes').scrollTop;
    for (const {x} of ticks) pen.box(pen.panel, x, 0, 1, pen.height);
    for (let i = view.laneAt(AXIS_HEIGHT); i < lanes.length && view.topOf(i) < pen.height; i++) {
        // An elastic scroll can go above the first lane.
        if (i >= 0) paintLane(pen, timeline, i);
    }
    paintSelection(pen, timeline);
    paintAxis(pen, timeline, ticks);
    paintOverview(timeline);
}
