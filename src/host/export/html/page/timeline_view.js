// Which stretch of time is in view, and where times and lanes lie on the canvas, in CSS pixels.

const AXIS_HEIGHT = 22;
const STALL_HEIGHT = 17;
const RUN_HEIGHT = 26;
const TALL_RUN_HEIGHT = 44;
const MOST_TALL_LANES = 4;
const INTERRUPT_HEIGHT = 8;
const LANE_PADDING = 4;
const RIGHT_MARGIN = 8;
const LEAST_SPAN_NS = 50;

class View {
    /**
     * @param {number} lengthNs
     * @param {Lane[]} lanes
     * @param {() => void} onChange
     */
    constructor(lengthNs, lanes, onChange) {
        this.length = Math.max(lengthNs, LEAST_SPAN_NS);
        // Past this, a double could not tell one pixel's time from the next.
        this.leastSpan = Math.max(LEAST_SPAN_NS, lengthNs / 2 ** 40);
        this.from = 0;
        this.span = this.length;
        this.onChange = onChange;

        /** The lanes' names are to the left of this. It is 0 until the first layout. */
        this.left = 0;
        this.width = 1;
        this.scrollTop = 0;

        this.runsTop = lanes.some(lane => lane.stalls.length > 0) ? STALL_HEIGHT + 1 : LANE_PADDING;
        this.runHeight = lanes.filter(lane => !lane.isOfTask).length <= MOST_TALL_LANES &&
                lanes.length <= 2 * MOST_TALL_LANES ?
            TALL_RUN_HEIGHT :
            RUN_HEIGHT;
        this.interruptsTop = this.runsTop + this.runHeight + 1;
        this.laneHeight = this.interruptsTop + LANE_PADDING +
            (lanes.some(lane => lane.interrupts.items.length > 0) ? INTERRUPT_HEIGHT : 0);
    }

    get to() {
        return this.from + this.span;
    }

    get right() {
        return this.left + this.width;
    }

    get nsPerPixel() {
        return this.span / this.width;
    }

    /** @param {number} time */
    xAt(time) {
        return this.left + (time - this.from) / this.nsPerPixel;
    }

    /** @param {number} x */
    timeAt(x) {
        return this.from + (x - this.left) * this.nsPerPixel;
    }

    /**
     * The left edge and width of a stretch, cut to the view. Null if it is out of view.
     * @param {number} from
     * @param {number} to
     * @param {number} leastWidth
     */
    boxOf(from, to, leastWidth) {
        if (to < this.from || from > this.to) return null;

        const x = Math.max(this.xAt(from), this.left);
        const width = Math.min(this.xAt(to), this.right) - x;

        return width >= leastWidth ? {x, width} :
                                     {x: x + (width - leastWidth) / 2, width: leastWidth};
    }

    /** @param {number} lane */
    topOf(lane) {
        return AXIS_HEIGHT + lane * this.laneHeight - this.scrollTop;
    }

    /** @param {number} y */
    laneAt(y) {
        return Math.floor((y - AXIS_HEIGHT + this.scrollTop) / this.laneHeight);
    }

    /** @param {number} span */
    allowedSpan(span) {
        return Math.min(Math.max(span, this.leastSpan), this.length);
    }

    /**
     * @param {number} from
     * @param {number} span
     */
    show(from, span) {
        this.span = this.allowedSpan(span);
        this.from = Math.min(Math.max(from, 0), this.length - this.span);
        this.onChange();
    }

    /**
     * @param {number} time
     * @param {number} span
     */
    centre(time, span) {
        this.show(time - this.allowedSpan(span) / 2, span);
    }

    /**
     * @param {number} factor Below 1 zooms in.
     * @param {number} anchor The time that stays where it is.
     */
    zoom(factor, anchor) {
        const span = this.allowedSpan(this.span * factor);

        this.show(anchor - (anchor - this.from) * span / this.span, span);
    }

    /** @param {number} pixels */
    pan(pixels) {
        this.show(this.from + pixels * this.nsPerPixel, this.span);
    }
}
