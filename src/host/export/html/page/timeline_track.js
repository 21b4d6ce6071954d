// A list of runs, interrupts or gaps, unpacked so that any moment is found by binary search.

/**
 * @typedef {object} Digest What a stretch of a track holds.
 * @property {number} first The index of its first item.
 * @property {number} end The index after its last.
 * @property {number} busyNs
 * @property {number} name The name with the most time, or -1.
 * @property {number} nameNs
 */

class Track {
    /**
     * @param {'run'|'wait'|'interrupt'|'gap'} kind
     * @param {Item[]} items
     * @param {Float64Array} tally Zeros, one for each name. All tracks share it as scratch space.
     */
    constructor(kind, items, tally) {
        this.kind = kind;
        this.items = items;
        this.tally = tally;
        this.starts = new Float64Array(items.length);
        this.ends = new Float64Array(items.length);
        for (let i = 0, now = 0; i < items.length; i++) {
            this.starts[i] = now += items[i][0];
            this.ends[i] = now += items[i][1];
        }
    }

    /** @param {number} index */
    nameOf(index) {
        return this.items[index][2];
    }

    /** @param {number} index */
    ownNs(index) {
        return this.items[index][3] ?? this.items[index][1];
    }

    /** @param {number} index */
    isSummary(index) {
        return this.items[index].length > 4;
    }

    /** @param {number} index */
    countOf(index) {
        return this.items[index][4] ?? 1;
    }

    /**
     * The first item that ends at `time` or later, or else the number of items.
     * @param {number} time
     */
    firstReaching(time) {
        let low = 0;
        let high = this.items.length;

        while (low < high) {
            const middle = (low + high) >>> 1;

            if (this.ends[middle] < time)
                low = middle + 1;
            else
                high = middle;
        }
        return low;
    }

    /**
     * The item nearest to `time`, or -1 if none is within `reach`.
     * @param {number} time
     * @param {number} reach
     */
    nearest(time, reach) {
        const next = this.firstReaching(time);
        const toNext = next < this.items.length ? this.starts[next] - time : Infinity;
        const toPrevious = next > 0 ? time - this.ends[next - 1] : Infinity;

        if (this.items.length === 0 || Math.min(toNext, toPrevious) > reach) return -1;
        return toNext <= toPrevious ? next : next - 1;
    }

    /**
     * Sums up a stretch, such as one column of pixels. A summary's time counts as spread evenly.
     * @param {number} from
     * @param {number} to
     * @param {number} [onlyName] Counts no other name's time, if it is not -1.
     * @returns {Digest}
     */
    digest(from, to, onlyName = -1) {
        const {items, starts, ends, tally} = this;
        const first = this.firstReaching(from);
        const digest = {first, end: first, busyNs: 0, name: -1, nameNs: 0};

        for (let i = first; i < items.length && starts[i] <= to; digest.end = ++i) {
            const item = items[i];
            const name = item[2];

            if (onlyName >= 0 && name !== onlyName) continue;

            const part = (Math.min(ends[i], to) - Math.max(starts[i], from)) / (item[1] || 1);
            const own = item[3] ?? item[1];

            digest.busyNs += part * own;
            tally[name] += part * (item[5] ?? own);
            if (tally[name] >= digest.nameNs) {
                digest.name = name;
                digest.nameNs = tally[name];
            }
        }
        for (let i = first; i < digest.end; i++) tally[items[i][2]] = 0;
        return digest;
    }
}

/**
 * @typedef {object} Lane
 * @property {string} name
 * @property {string|null} process
 * @property {boolean} isOfTask Its runs are in an executor's lane too.
 * @property {Track} runs
 * @property {Track} waits
 * @property {Track} interrupts
 * @property {Track} gaps
 * @property {{index: number, from: number, to: number}[]} stalls Longest first.
 */

/**
 * @param {TimelineData} data
 * @returns {Lane[]}
 */
function unpackLanes(data) {
    const tally = new Float64Array(data.names.length);
    const gaps = data.gaps.map(items => new Track('gap', items, tally));
    const strays = {name: '(others)', process: null, runs: [], interrupts: [], gaps: -1};
    const hasStrays = data.stalls.some(([lane]) => lane < 0);
    /** @type {Lane[]} */
    const lanes = [];

    for (const lane of hasStrays ? [...data.lanes, strays] : data.lanes) {
        lanes.push({
            name: lane.name,
            process: lane.process,
            isOfTask: false,
            runs: new Track('run', lane.runs, tally),
            waits: new Track('wait', [], tally),
            interrupts: new Track('interrupt', lane.interrupts, tally),
            gaps: gaps[lane.gaps] ?? new Track('gap', [], tally),
            stalls: [],
        });
    }
    data.stalls.forEach(
        ([lane, from, to], index) =>
            lanes[lane < 0 ? lanes.length - 1 : lane].stalls.push({index, from, to}));
    for (const {name, runs, waits} of data.task_lanes) {
        lanes.push({
            name,
            process: null,
            isOfTask: true,
            runs: new Track('run', runs, tally),
            waits: new Track('wait', waits, tally),
            interrupts: new Track('interrupt', [], tally),
            gaps: new Track('gap', [], tally),
            stalls: [],
        });
    }
    return lanes;
}
