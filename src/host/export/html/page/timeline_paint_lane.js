// Paints one lane. The work follows the width of the canvas more than the item count.

/** Narrower items are merged into columns, whose height is how busy the executor was. */
const LEAST_BLOCK_WIDTH = 3;
const LEAST_LABEL_WIDTH = 26;
const LEAST_COLUMN_HEIGHT = 7;
const LEAST_STALL_WIDTH = 6;

/**
 * Calls `column` for each column of pixels with items, and then `block` for each wide item.
 * @param {View} view
 * @param {Track} track
 * @param {(x: number, digest: Digest) => void} column
 * @param {(index: number, x: number, width: number) => void} block
 */
function sweep(view, track, column, block) {
    /** @type {number[]} */
    const wide = [];

    for (let x = view.left; x < view.right;) {
        const digest = track.digest(view.timeAt(x), view.timeAt(x + 1));
        const last = digest.end - 1;

        if (digest.first === track.items.length) break;
        if (digest.end === digest.first) {
            x = Math.max(x + 1, Math.floor(view.xAt(track.starts[digest.first])));
            continue;
        }

        const isWide = track.items[last][1] >= LEAST_BLOCK_WIDTH * view.nsPerPixel;

        if (!isWide || last > digest.first) column(x, digest);
        if (isWide && wide[wide.length - 1] !== last) wide.push(last);
        x = isWide ? Math.max(x + 1, Math.ceil(view.xAt(track.ends[last]))) : x + 1;
    }
    for (const index of wide) {
        const box = view.boxOf(track.starts[index], track.ends[index], 1);

        if (box) block(index, box.x, box.width);
    }
}

/**
 * A task that is ready has a thick band, since it is being held up. One that is blocked has a line.
 * @param {Pen} pen
 * @param {Timeline} timeline
 * @param {Track} track
 * @param {number} top
 */
function paintWaits(pen, {view, data}, track, top) {
    /** @type {(name: number, x: number, width: number) => void} */
    const mark = (name, x, width) => {
        const isReady = data.names[name] === 'ready';
        const height = isReady ? INTERRUPT_HEIGHT : 1;

        pen.box(isReady ? pen.caution : pen.quiet, x, top + view.runHeight - height, width, height);
    };

    sweep(view, track, (x, {name}) => mark(name, x, 1), (index, x, width) => {
        const name = track.nameOf(index);

        mark(name, x, width);
        if (width >= LEAST_LABEL_WIDTH && !track.isSummary(index))
            pen.label(
                pen.quiet, [data.names[name], ''], x + 4, top + view.runHeight / 3, width - 6);
    });
}

/**
 * @param {Pen} pen
 * @param {Timeline} timeline
 * @param {Track} track
 * @param {number} top
 */
function paintRuns(pen, {view, data, colours, highlight}, track, top) {
    const bottom = top + view.runHeight;
    /** @param {number} load From 0 to 1. */
    const heightOfLoad = load => Math.max(LEAST_COLUMN_HEIGHT, view.runHeight * Math.min(load, 1));
    /** @param {number} name */
    const isDimmed = name => highlight >= 0 && name !== highlight;

    /** @type {(x: number, digest: Digest) => void} */
    const column = (x, {name, busyNs}) => {
        const height = heightOfLoad(busyNs / view.nsPerPixel);

        pen.box(highlight >= 0 ? pen.rule : colours[name], x, bottom - height, 1, height);
        if (highlight < 0) return;

        const own = track.digest(view.timeAt(x), view.timeAt(x + 1), highlight);
        const ownHeight = own.name < 0 ? 0 : heightOfLoad(own.nameNs / view.nsPerPixel);

        pen.box(colours[highlight], x, bottom - ownHeight, 1, ownHeight);
    };

    sweep(view, track, column, (index, x, width) => {
        const name = track.nameOf(index);
        const isSummary = track.isSummary(index);
        const ownNs = track.ownNs(index);
        const height = isSummary ? heightOfLoad(ownNs / track.items[index][1]) : view.runHeight;
        const words = isSummary ? [`${countText(track.countOf(index))} short runs`, ''] : [
            `${data.names[name]}  ${durationText(ownNs)}`,
            `${shortened(data.names[name], TASK_NAME_IN_LANE)}  ${durationText(ownNs)}`,
            data.names[name]
        ];

        pen.box(isDimmed(name) ? pen.rule : colours[name], x, bottom - height, width, height);
        if (isSummary) pen.box(pen.dots, x, bottom - height, width, height);
        // An edge, so that two runs of one colour do not read as one.
        if (width >= (isSummary ? LEAST_LABEL_WIDTH : 2 * LEAST_BLOCK_WIDTH))
            pen.box(pen.paper, x, top, 1, view.runHeight);
        if (width >= LEAST_LABEL_WIDTH) {
            const isOnColour = !isDimmed(name) && height > view.runHeight / 2;

            const middle =
                !isSummary || isOnColour ? bottom - height / 2 : top + view.runHeight / 4;

            pen.label(isOnColour ? INK_ON_TASKS : pen.ink, words, x + 4, middle, width - 6);
        }
    });
}

/**
 * @param {Pen} pen
 * @param {View} view
 * @param {Track} track
 * @param {number} top
 */
function paintInterrupts(pen, view, track, top) {
    /** @type {(x: number, width: number, load: number) => void} */
    const mark = (x, width, load) =>
        pen.box(pen.interrupt, x, top, width, 3 + (INTERRUPT_HEIGHT - 3) * Math.min(load, 1));

    sweep(
        view, track, (x, digest) => mark(x, 1, digest.busyNs / view.nsPerPixel),
        (index, x, width) => mark(x, width, track.ownNs(index) / track.items[index][1]));
}

/**
 * Hatches a stretch in which blank does not mean idle.
 * @param {Pen} pen
 * @param {View} view
 * @param {Lane} lane
 * @param {{x: number, width: number}} box
 * @param {number} top
 * @param {string} words
 */
function paintUnknown(pen, view, lane, {x, width}, top, words) {
    const middle = top + view.runsTop + view.runHeight / 2;
    const room = pen.widthOf(words) + 8;
    const isCovered = () => lane.runs.digest(view.timeAt(x), view.timeAt(x + room)).name >= 0;

    pen.context.globalAlpha = width > LEAST_LABEL_WIDTH ? 0.45 : 1;
    pen.box(pen.hatching, x, top, width, view.laneHeight - 1);
    pen.context.globalAlpha = 1;
    if (words !== '' && width >= room + 8 && !isCovered()) {
        pen.box(pen.paper, x + 4, middle - 8, room, 16);
        pen.label(pen.quiet, [words], x + 8, middle, room);
    }
}

/**
 * @param {Pen} pen
 * @param {Timeline} timeline
 * @param {Lane} lane
 * @param {number} top
 */
function paintStalls(pen, {view, report}, lane, top) {
    // The worst go last, to lie on top.
    for (const {index, from, to} of [...lane.stalls].reverse()) {
        const box = view.boxOf(from, to, LEAST_STALL_WIDTH);
        const stall = report.stalls[index];

        if (!box) continue;

        const title = `Stall ${index + 1}`;
        const cause = stall && stall.cause !== 'unknown' ? `${title}: ${causeText(stall)}` : title;

        pen.box(pen.paper, box.x - 1, top + 2, box.width + 2, STALL_HEIGHT - 2);
        pen.box(pen.alarm, box.x, top + 2, box.width, STALL_HEIGHT - 2);
        if (box.width > 2 * LEAST_STALL_WIDTH) {
            pen.label(
                pen.paper, [cause, title, String(index + 1), ''], box.x + 3,
                top + 1 + STALL_HEIGHT / 2, box.width - 5);
        }
    }
}

/**
 * @param {Pen} pen
 * @param {Timeline} timeline
 * @param {number} index
 */
function paintLane(pen, timeline, index) {
    const {view, eventsFrom} = timeline;
    const lane = timeline.lanes[index];
    const top = view.topOf(index);
    const middle = top + view.runsTop + view.runHeight / 2;
    const before = eventsFrom > view.from && view.boxOf(0, eventsFrom, 0);

    if (timeline.hasProcesses && lane.process !== null) {
        const pid = lane.process.replace(/.*, /s, '');

        pen.label(pen.ink, [lane.name], 2, middle - 8, view.left - 8);
        pen.label(pen.quiet, [lane.process, pid], 2, middle + 6, view.left - 8);
    } else {
        pen.label(pen.ink, [lane.name], 2, middle, view.left - 8);
    }

    sweep(
        view, lane.gaps, x => paintUnknown(pen, view, lane, {x: x - 1, width: 3}, top, ''),
        (_, x, width) => paintUnknown(pen, view, lane, {x, width}, top, 'events lost'));
    if (before) {
        pen.box(pen.paper, before.x, top, before.width, view.laneHeight);
        paintUnknown(pen, view, lane, before, top, 'only long runs are known');
    }
    paintWaits(pen, timeline, lane.waits, top + view.runsTop);
    paintRuns(pen, timeline, lane.runs, top + view.runsTop);
    paintInterrupts(pen, view, lane.interrupts, top + view.interruptsTop);
    paintStalls(pen, timeline, lane, top);
    pen.box(pen.rule, 0, top + view.laneHeight - 1, pen.width, 1);
}
