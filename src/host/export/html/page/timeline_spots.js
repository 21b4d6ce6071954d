// Finds what lies at a place on the timeline, and puts it in words for hover and selection alike.

/**
 * @typedef {object} Spot Something that can be pointed at or selected.
 * @property {number} lane -1 for a stretch of all lanes.
 * @property {number} from
 * @property {number} to
 * @property {Child[][]} lines
 * @property {Track} [track]
 * @property {number} [item] Its index in the track.
 * @property {number} [stall] Its index among the stalls.
 */

/** In pixels: how near the pointer must be to something too narrow to hit. */
const POINTER_REACH = 3;

/**
 * @param {Timeline} timeline
 * @param {number} lane
 * @param {number} from
 * @returns {Child[]}
 */
function placeWords(timeline, lane, from) {
    const {name, process} = timeline.lanes[lane];

    return [
        timeline.lanes[lane].isOfTask ? 'Task ' : 'On ',
        nameElement(name),
        ...timeline.hasProcesses && process !== null ? [' of ', nameElement(process), ','] : [],
        ` from ${timeline.uptimeText(from)}`,
    ];
}

/**
 * @param {Timeline} timeline
 * @param {Track} track
 * @param {number} index
 * @returns {Child[][]}
 */
function itemLines({data}, track, index) {
    const [, length, name, own = length, count, namedOwn] = track.items[index];

    if (track.kind === 'gap') {
        return [
            [element('b', 'Events were lost'), length > 0 && ` in these ${durationText(length)}`],
            ['Blank does not mean idle here'],
        ];
    }
    if (count !== undefined && namedOwn !== undefined) {
        return [
            [element('b', counted(count, `short ${track.kind}`)), `, ${durationText(own)} in all`],
            ['Most in ', nameElement(data.names[name]), `: ${durationText(namedOwn)}`],
            [`Summarised: ${shareText(own, length)} of ${durationText(length)}`],
        ];
    }

    const verb = track.kind === 'wait' ? '' : ' ran';
    const first = [
        element('b', nameElement(data.names[name], NAME_IN_HEADLINE)),
        `${verb} for ${durationText(own)}`
    ];

    return own < length ?
        [first, [`Interrupted or preempted for ${durationText(length - own)} more`]] :
        [first];
}

/**
 * @param {Timeline} timeline
 * @param {number} lane
 * @param {Track} track
 * @param {number} item
 * @returns {Spot}
 */
function itemSpot(timeline, lane, track, item) {
    const [from, to] = [track.starts[item], track.ends[item]];
    const lines = [...itemLines(timeline, track, item), placeWords(timeline, lane, from)];
    const stall = track.kind === 'run' && !track.isSummary(item) &&
        timeline.lanes[lane].stalls.find(
            each => each.from < (from + to) / 2 && (from + to) / 2 < each.to);

    return stall ? {...stallSpot(timeline, stall.index), track, item} :
                   {lane, from, to, lines, track, item};
}

/**
 * @param {Timeline} timeline
 * @param {number} index
 * @returns {Spot}
 */
function stallSpot({data, report}, index) {
    const [lane, from, to] = data.stalls[index];
    const stall = report.stalls[index];
    const title = element('b', `Stall ${countText(index + 1)} of ${countText(report.stall_count)}`);
    const words = stall ? stallSentence(stall) : [`about ${durationText(to - from)}.`];

    return {
        lane: lane < 0 ? data.lanes.length : lane,
        from,
        to,
        lines: [[title, ': ', ...words]],
        stall: index,
    };
}

/**
 * Several items that share a column of pixels.
 * @param {Timeline} timeline
 * @param {number} lane
 * @param {Track} track
 * @param {Digest} digest
 * @returns {Spot}
 */
function crowdSpot(timeline, lane, track, {first, end}) {
    const [from, to] = [track.starts[first], track.ends[end - 1]];
    const {busyNs, name} = track.digest(from, to);
    let count = 0;

    for (let i = first; i < end; i++) count += track.countOf(i);

    const lines = [
        [element('b', counted(count, track.kind)), `, ${durationText(busyNs)} in all`],
        ['Most in ', nameElement(timeline.data.names[name]), '. Zoom in to tell them apart'],
        placeWords(timeline, lane, from),
    ];

    return {lane, from, to, lines};
}

/**
 * @param {Timeline} timeline
 * @param {number} lane
 * @param {Track} track
 * @param {number} time
 */
function spotInTrack(timeline, lane, track, time) {
    const pixel = timeline.view.nsPerPixel;
    const item = track.nearest(time, POINTER_REACH * pixel);

    if (item < 0) return null;

    const digest = track.digest(time - pixel / 2, time + pixel / 2);
    const isCrowded = track.kind !== 'gap' && digest.end - digest.first > 2;

    return isCrowded && track.items[item][1] < pixel ? crowdSpot(timeline, lane, track, digest) :
                                                       itemSpot(timeline, lane, track, item);
}

/**
 * @param {Timeline} timeline
 * @param {number} x
 * @param {number} y
 * @returns {Spot|null}
 */
function spotAt(timeline, x, y) {
    const {view, lanes} = timeline;
    const index = view.laneAt(y);
    const lane = lanes[index];

    if (y < AXIS_HEIGHT || !lane || x < view.left - POINTER_REACH) return null;

    const time = view.timeAt(x);
    const depth = y - view.topOf(index);
    /** @param {{from: number, to: number}} stall */
    const distance = ({from, to}) => Math.max(from - time, time - to, 0);
    const [stall] = lane.stalls.filter(each => distance(each) <= POINTER_REACH * view.nsPerPixel)
                        .sort((one, other) => distance(one) - distance(other));

    // A stall that is too thin to hit is meant rather than the short runs around it.
    if (stall &&
        (depth < view.runsTop || stall.to - stall.from < 2 * POINTER_REACH * view.nsPerPixel))
        return stallSpot(timeline, stall.index);
    return (depth >= view.interruptsTop ? spotInTrack(timeline, index, lane.interrupts, time) :
                                          null) ??
        spotInTrack(timeline, index, lane.runs, time) ??
        spotInTrack(timeline, index, lane.waits, time) ??
        (stall ? stallSpot(timeline, stall.index) : null) ??
        spotInTrack(timeline, index, lane.gaps, time);
}

/**
 * For the pointer over a lane's name, or over a blank.
 * @param {Timeline} timeline
 * @param {number} x
 * @param {number} y
 * @returns {Child[][]}
 */
function blankLines(timeline, x, y) {
    const {view, eventsFrom} = timeline;
    const lane = y >= AXIS_HEIGHT && timeline.lanes[view.laneAt(y)];
    const time = Math.min(view.timeAt(x), view.to);

    if (x < view.left)
        return lane ? [[nameElement(lane.name)], [lane.process && nameElement(lane.process)]] : [];
    if (!lane) return [[timeline.uptimeText(time)]];
    return [
        [time < eventsFrom ? 'Only long runs are known here' : 'No run was recorded here'],
        [`At ${timeline.uptimeText(time)}`],
    ];
}

/**
 * The item after or before the selection in its lane, of whichever kind comes first.
 * @param {Timeline} timeline
 * @param {Spot} spot
 * @param {1|-1} direction
 */
function neighbourSpot(timeline, spot, direction) {
    const {runs, waits, interrupts, gaps} = timeline.lanes[spot.lane];
    const tracks = [gaps, runs, waits, interrupts];
    const ownRank = tracks.indexOf(spot.track ?? runs);
    const candidates = tracks.flatMap((track, rank) => {
        // Items that begin together are taken in the order of their tracks.
        /** @param {number} i */
        const order = i => direction * (track.starts[i] - spot.from || rank - ownRank);
        let item = Math.min(track.firstReaching(spot.from), track.items.length - 1);

        if (track === spot.track && spot.item !== undefined) {
            item = spot.item + direction;
        } else {
            while (track.items[item + 1] && track.starts[item + 1] <= spot.from) item++;
            while (track.items[item] && order(item) <= 0) item += direction;
        }
        return track.items[item] ? [{track, item, rank, start: track.starts[item]}] : [];
    });
    const [best] = candidates.sort((a, b) => direction * (a.start - b.start || a.rank - b.rank));

    return best ? itemSpot(timeline, spot.lane, best.track, best.item) : null;
}

/**
 * The run of a lane that is nearest to a time, or that time itself if none is in view.
 * @param {Timeline} timeline
 * @param {number} lane
 * @param {number} time
 * @returns {Spot}
 */
function nearestSpot(timeline, lane, time) {
    const {runs} = timeline.lanes[lane];
    const item = runs.nearest(time, timeline.view.span / 2);

    if (item >= 0) return itemSpot(timeline, lane, runs, item);
    return {lane, from: time, to: time, lines: [['No run'], placeWords(timeline, lane, time)]};
}
