// The mouse, the wheel and fingers on the timeline.

/** In pixels: a press that moves less than this is a click. */
const DRAG_SLOP = 4;
const WHEEL_PIXELS_PER_DOUBLING = 200;
const WHEEL_PIXELS_PER_LINE = 30;
const FRAMES_IN_TOOLTIP = 4;
const TOOLTIP_OFFSET = 14;

/**
 * @param {MouseEvent} event
 * @param {HTMLElement} canvas
 */
function pointIn(event, canvas) {
    const {left, top} = canvas.getBoundingClientRect();

    return {x: event.clientX - left, y: event.clientY - top};
}

/**
 * @param {MouseEvent} event
 * @param {Child[][]} lines
 * @param {Stall|undefined} stall
 */
function showTooltip(event, lines, stall) {
    const tooltip = byId('tooltip');
    const frames = stall?.frames.slice(0, FRAMES_IN_TOOLTIP) ?? [];

    fill(
        tooltip, ...lines.map(line => element('p', ...line)), doubtElement(stall),
        frames.length > 0 && stackElement(frames));

    const {clientWidth, clientHeight} = document.documentElement;
    const left = Math.min(event.clientX + TOOLTIP_OFFSET, clientWidth - tooltip.offsetWidth - 4);
    const below = event.clientY + TOOLTIP_OFFSET;
    const above = event.clientY - TOOLTIP_OFFSET - tooltip.offsetHeight;

    tooltip.style.left = `${Math.max(0, left)}px`;
    tooltip.style.top = `${below + tooltip.offsetHeight <= clientHeight ? below : above}px`;
    tooltip.hidden = lines.length === 0;
}

class PlotPointer {
    /** @param {Timeline} timeline */
    constructor(timeline) {
        this.timeline = timeline;
        this.plot = byId('plot');
        /** @type {Map<number, number>} The x of each pointer that is down. */
        this.pressed = new Map();
        this.pressX = 0;
        /** @type {'click'|'pan'|'measure'} */
        this.gesture = 'click';
        /** From a click until the pointer leaves. At other times the wheel scrolls the page. */
        this.ownsWheel = false;
    }

    listen() {
        const {plot, timeline} = this;
        const hideTooltip = () => byId('tooltip').hidden = true;

        plot.addEventListener('pointerdown', event => this.press(event));
        plot.addEventListener('pointermove', event => this.move(event));
        plot.addEventListener('pointerup', event => this.release(event));
        plot.addEventListener('pointercancel', event => this.pressed.delete(event.pointerId));
        plot.addEventListener('wheel', event => this.turnWheel(event), {passive: false});
        // The first click of two has zoomed, so the second is no longer over what was meant.
        plot.addEventListener('click', event => event.detail <= 1 && this.click(event));
        plot.addEventListener('dblclick', () => {
            if (timeline.selection) timeline.zoomTo(timeline.selection);
        });
        plot.addEventListener('pointerleave', () => {
            this.ownsWheel = false;
            hideTooltip();
        });
        document.addEventListener('scroll', hideTooltip, {capture: true});
    }

    /** @param {PointerEvent} event */
    press(event) {
        if (event.button !== 0) return;
        this.pressX = pointIn(event, this.plot).x;
        this.pressed.set(event.pointerId, this.pressX);
        this.gesture = this.pressed.size > 1 ? 'pan' : 'click';
        this.ownsWheel = true;
        this.plot.setPointerCapture(event.pointerId);
    }

    /** @param {PointerEvent} event */
    move(event) {
        const {timeline} = this;
        const {x, y} = pointIn(event, this.plot);
        const before = this.pressed.get(event.pointerId);

        if (before === undefined) {
            const spot = spotAt(timeline, x, y);
            const stall = timeline.report.stalls[spot?.stall ?? -1];

            showTooltip(event, spot?.lines ?? blankLines(timeline, x, y), stall);
            return;
        }
        if (this.gesture === 'click' && Math.abs(x - this.pressX) < DRAG_SLOP) return;
        if (this.gesture === 'click') this.gesture = event.shiftKey ? 'measure' : 'pan';

        const [, otherX] = [...this.pressed].find(([id]) => id !== event.pointerId) ?? [];

        if (otherX !== undefined) {
            const factor = (Math.abs(before - otherX) + 1) / (Math.abs(x - otherX) + 1);

            timeline.view.zoom(factor, timeline.view.timeAt(otherX));
        } else if (this.gesture === 'measure') {
            this.measure(x);
        } else {
            timeline.view.pan(before - x);
        }
        this.pressed.set(event.pointerId, x);
    }

    /** @param {number} x */
    measure(x) {
        const {timeline} = this;
        const {view} = timeline;
        const from = Math.max(view.timeAt(Math.min(x, this.pressX)), view.from);
        const to = Math.max(Math.min(view.timeAt(Math.max(x, this.pressX)), view.to), from);
        const words = [element('b', durationText(to - from)), ` from ${timeline.uptimeText(from)}`];

        byId('tooltip').hidden = true;
        timeline.select({lane: -1, from, to, lines: [words]});
    }

    /** @param {PointerEvent} event */
    release(event) {
        const {selection, view} = this.timeline;

        if (this.pressed.delete(event.pointerId) && this.gesture === 'measure' && selection)
            view.show(selection.from, selection.to - selection.from);
    }

    /** @param {MouseEvent} event */
    click(event) {
        const {timeline} = this;
        const {x, y} = pointIn(event, this.plot);
        const spot = spotAt(timeline, x, y);

        if (this.gesture !== 'click') return;
        timeline.select(spot);
        if (spot?.stall !== undefined) timeline.zoomTo(spot);
    }

    /** @param {WheelEvent} event */
    turnWheel(event) {
        const {view} = this.timeline;
        const {x} = pointIn(event, this.plot);
        const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_PIXELS_PER_LINE;
        const factor = 2 ** (event.deltaY * unit / WHEEL_PIXELS_PER_DOUBLING);
        const canZoom = x >= view.left && view.allowedSpan(view.span * factor) !== view.span;

        if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY))
            view.pan((event.deltaX || event.deltaY) * unit);
        else if (event.ctrlKey || event.metaKey || (this.ownsWheel && canZoom))
            view.zoom(factor, view.timeAt(Math.max(x, view.left)));
        else
            return;
        event.preventDefault();
    }
}

/** @param {View} view */
function listenToOverview(view) {
    const overview = byId('overview');

    /** @param {PointerEvent} event */
    function follow(event) {
        const share = (pointIn(event, overview).x - view.left) / view.width;

        if (overview.hasPointerCapture(event.pointerId))
            view.centre(share * view.length, view.span);
    }

    overview.addEventListener('pointermove', follow);
    overview.addEventListener('pointerdown', event => {
        overview.setPointerCapture(event.pointerId);
        follow(event);
    });
}
