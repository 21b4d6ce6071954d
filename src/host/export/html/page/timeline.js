// The timeline's state, and the moves that the rest of the page can ask of it.

/** A jump shows this many times the length of its target, for what came before and after. */
const JUMP_CONTEXT = 2;

/** A jump to a moment shows about this many runs before it. */
const RUNS_BEFORE_MOMENT = 12;

/**
 * A colour for each name. The tasks with the most time get colours of their own.
 * @param {string[]} names
 * @param {Task[]} tasks
 */
function coloursOf(names, tasks) {
    const ranked = new Set(tasks.filter(task => !task.idle).map(task => task.name));
    const ranks = new Map([...ranked].map((name, rank) => [name, rank]));

    return names.map((name, i) => TASK_COLOURS[(ranks.get(name) ?? i) % TASK_COLOURS.length]);
}

class Timeline {
    /** @param {PageData} page */
    constructor({timeline: data, report, ending, deaths, flame}) {
        this.data = data;
        this.report = report;
        this.isDeath = ending.is_death;
        this.origin = BigInt(data.origin_ns);
        this.lanes = unpackLanes(data);
        /** Where the events begin, if anything before them is gone, and otherwise 0. */
        this.eventsFrom = report.lost_events > 0 ||
                this.lanes.some(({runs}) => runs.ends[0] < data.events_from_ns) ?
            data.events_from_ns :
            0;
        /** From here on, no lane has lost an event. */
        this.wholeFrom = Math.max(
            this.eventsFrom, ...this.lanes.map(({gaps}) => gaps.ends[gaps.ends.length - 1] ?? 0));
        this.deaths = deaths;
        this.flame = unpackFlame(flame);
        this.profiles = flame.profiles;
        /** The stalls' indices in the order of their table, and by their starts. */
        this.stallOrder = () => [...data.stalls.keys()];
        this.stallsByTime = this.stallOrder().sort((a, b) => data.stalls[a][1] - data.stalls[b][1]);
        this.colours = coloursOf(data.names, report.tasks);
        this.hasProcesses = new Set(data.lanes.map(lane => lane.process)).size > 1;
        this.isEmpty = this.lanes.every(
            lane =>
                lane.runs.items.length + lane.interrupts.items.length + lane.stalls.length === 0);
        this.view = new View(data.length_ns, this.lanes, () => this.showRange());

        /** @type {Spot|null} */
        this.selection = null;
        /** @type {(selection: Spot|null) => void} */
        this.onSelect = () => {};
        /** Where "next stall" goes on from, even after something else was selected. */
        this.lastStall = -1;
        /** The highlighted name, or -1. Runs of other names are dimmed. */
        this.highlight = -1;
        this.isPaintDue = false;
        this.loads = new Float64Array(0);
    }

    /** @param {number} time */
    uptimeAt(time) {
        return this.origin + BigInt(Math.round(time));
    }

    /** @param {number} time */
    uptimeText(time) {
        return `${secondsText(this.uptimeAt(time))} s`;
    }

    /** @param {number} uptime */
    timeOf(uptime) {
        return Number(BigInt(uptime) - this.origin);
    }

    /** @param {number} uptime */
    hasUptime(uptime) {
        return !this.isEmpty && this.timeOf(uptime) >= 0 &&
            this.timeOf(uptime) <= this.data.length_ns;
    }

    /** How busy all lanes were in each column of the overview, with the busiest column as 1. */
    loadByColumn() {
        const step = this.view.length / this.view.width;

        if (this.loads.length !== this.view.width) {
            const busy =
                new Float64Array(this.view.width)
                    .map(
                        (_, x) => this.lanes.filter(lane => !lane.isOfTask)
                                      .reduce(
                                          (sum, lane) => sum +
                                              lane.runs.digest(x * step, (x + 1) * step).busyNs,
                                          0));
            const most = Math.max(...busy) || 1;

            this.loads = busy.map(ns => ns / most);
        }
        return this.loads;
    }

    repaint() {
        // Before the first layout there is nothing to do, as that layout paints.
        if (this.isPaintDue || this.view.left === 0) return;
        this.isPaintDue = true;
        requestAnimationFrame(() => {
            this.isPaintDue = false;
            paintTimeline(this);
        });
    }

    showRange() {
        const {from, to, span} = this.view;

        fill(
            byId('range'), `${durationText(span)} shown: `,
            element('span', `${this.uptimeText(from)} to ${this.uptimeText(to)}`));
        byId('tooltip').hidden = true;
        this.repaint();
    }

    /** @param {Spot|null} spot */
    select(spot) {
        const stall = this.report.stalls[spot?.stall ?? -1];

        this.selection = spot;
        this.lastStall = spot?.stall ?? this.lastStall;
        fill(
            byId('picked'), ...(spot?.lines ?? []).map(line => element('p', ...line)),
            profileElement(this, spot?.stall ?? -1),
            ...stall?.stack.length > 0 ? explanationElements(stall) : []);
        if (spot && spot.lane >= 0) this.scrollToLane(spot.lane);
        this.onSelect(spot);
        this.repaint();
    }

    /** @param {number} lane */
    scrollToLane(lane) {
        const scroller = byId('lanes');
        const top = lane * this.view.laneHeight;
        const least = top + this.view.laneHeight + AXIS_HEIGHT - scroller.clientHeight;

        scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, least), top);
    }

    /**
     * Selects, and pans only if it must.
     * @param {Spot|null} spot
     */
    stepTo(spot) {
        if (!spot) return;
        this.select(spot);
        if (spot.to < this.view.from || spot.from > this.view.to)
            this.view.centre(spot.from, this.view.span);
    }

    /**
     * A span in which the last few runs before a moment can be told apart.
     * @param {number} time
     */
    spanBefore(time) {
        const starts = this.lanes.filter(lane => !lane.isOfTask).flatMap(({runs}) => {
            const end = runs.firstReaching(time) + 1;

            return [...runs.starts.subarray(Math.max(0, end - RUNS_BEFORE_MOMENT), end)];
        });
        const recent = starts.filter(start => start < time).sort((a, b) => b - a);

        return 1.1 * (time - (recent.slice(0, RUNS_BEFORE_MOMENT).pop() ?? 0));
    }

    /** @param {Spot} spot */
    zoomTo({from, to}) {
        this.view.centre(
            (from + to) / 2, to > from ? (to - from) * JUMP_CONTEXT : this.spanBefore(from));
    }

    /**
     * Selects and zooms, and brings the timeline into sight with the keyboard's focus on it.
     * @param {Spot} spot
     */
    jumpTo(spot) {
        this.select(spot);
        this.zoomTo(spot);
        byId('picked').scrollIntoView({block: 'nearest'});
        byId('lanes').scrollIntoView({block: 'nearest'});
        byId('controls').scrollIntoView({block: 'nearest'});
        if (!byId('controls').contains(document.activeElement))
            byId('lanes').focus({preventScroll: true});
    }

    /** @param {number} index */
    jumpToStall(index) {
        if (index < this.data.stalls.length) this.jumpTo(stallSpot(this, index));
    }

    /**
     * @param {1|-1} direction
     * @param {number[]} order
     */
    jumpToNextStall(direction, order = this.stallOrder()) {
        const next = order.indexOf(this.lastStall) + direction;

        if (order.length > 0)
            this.jumpToStall(order[next < 0 ? order.length - 1 : next % order.length]);
    }

    /** @param {Death|undefined} death */
    jumpToEnd(death = this.deaths[0]) {
        const end = death?.at_ns ?? this.data.fatal_ns ?? this.data.length_ns;
        const who = this.isOfSeveral() ? `Pid ${death?.pid}` : 'It';
        const words = (death?.at_ns ?? null) !== null ? `${who} died` : 'The timeline ends';
        const lines = [[element('b', words), ` at ${this.uptimeText(end)}`]];

        this.jumpTo({lane: -1, from: end, to: end, lines});
    }

    isOfSeveral() {
        return (this.report.processes?.length ?? 0) > 1;
    }

    /**
     * @param {number} uptime
     * @param {number} lengthNs
     * @param {{executor: string|null, pid?: number}} where
     * @param {Child[]} words
     */
    jumpToUptime(uptime, lengthNs, {executor, pid}, words) {
        const from = this.timeOf(uptime);
        const lane = this.lanes.findIndex(each => each.name === executor && isOfProcess(each, pid));

        this.jumpTo({lane, from, to: from + lengthNs, lines: [words]});
    }

    /** @param {Task} task */
    jumpToLongestRun(task) {
        const to = this.timeOf(task.max_run_end_ns ?? 0);

        const slack = task.max_run_ns / 100;
        // Several lanes may have a run of this name that ends at about that time.
        const [best] =
            this.lanes
                .flatMap((lane, index) => {
                    const {runs} = lane;
                    const found = [];

                    for (let item = runs.firstReaching(to - slack); runs.ends[item] <= to + slack;
                         item++) {
                        const miss = Math.abs(runs.ends[item] - to) +
                            Math.abs(runs.ownNs(item) - task.max_run_ns);

                        if (!runs.isSummary(item) && isOfProcess(lane, task.pid) &&
                            miss <= 2 * slack && this.data.names[runs.nameOf(item)] === task.name)
                            found.push({miss, index, item});
                    }
                    return found;
                })
                .sort((one, other) => one.miss - other.miss);
        const stall = this.report.stalls.findIndex(
            each => each.pid === task.pid && Math.abs(each.duration_ns - task.max_run_ns) <= 1 &&
                Math.abs(this.timeOf(each.start_ns) + each.duration_ns - to) <= slack);

        if (best || stall >= 0) {
            this.jumpTo(
                stall >= 0 ? stallSpot(this, stall) :
                             itemSpot(this, best.index, this.lanes[best.index].runs, best.item));
            return;
        }

        const lines = [
            [element('b', nameElement(task.name)), ` ran for ${durationText(task.max_run_ns)}`],
            ['This run is summarised, or its events are gone'],
        ];

        this.jumpTo({lane: -1, from: to - task.max_run_ns, to, lines});
    }

    showAll() {
        this.view.show(0, this.view.length);
    }

    showEvents() {
        this.view.show(this.wholeFrom, this.view.length - this.wholeFrom);
    }

    /**
     * Zooms about the selection if that is in view, or else about the middle.
     * @param {number} factor
     */
    zoom(factor) {
        const {view, selection} = this;
        const chosen = selection ? (selection.from + selection.to) / 2 : -1;
        const isInView = chosen >= view.from && chosen <= view.to;

        view.zoom(factor, isInView ? chosen : view.from + view.span / 2);
    }
}

/**
 * @param {Lane} lane
 * @param {number|undefined} pid
 */
function isOfProcess(lane, pid) {
    return pid === undefined || lane.process === null || lane.process.endsWith(` ${pid}`);
}
