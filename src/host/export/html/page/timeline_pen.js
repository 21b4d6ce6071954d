// A canvas that is sharp at any pixel density, with the page's colours and patterns.

/** Light enough for dark labels in either theme. None is red, which is for stalls and death. */
const TASK_COLOURS = [
    '#6fb1ec', '#f0b04e', '#62c7a0', '#c79be8', '#d9d25e', '#62cbdb', '#eba0c3', '#a3c46c',
    '#c9a587', '#9ea8f2'
];
const INK_ON_TASKS = '#14171c';
const LABEL_FONT = '12px system-ui, sans-serif';

class Pen {
    /**
     * Sizes and clears the canvas.
     * @param {HTMLElement} target
     */
    constructor(target) {
        const canvas = /** @type {HTMLCanvasElement} */ (target);
        const style = getComputedStyle(canvas);
        /** @param {string} name */
        const colour = name => style.getPropertyValue(`--${name}`).trim();

        this.width = canvas.clientWidth;
        this.height = canvas.clientHeight;
        this.density = devicePixelRatio;
        canvas.width = Math.round(this.width * this.density);
        canvas.height = Math.round(this.height * this.density);
        this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
        this.context.scale(this.density, this.density);
        this.context.font = LABEL_FONT;
        this.context.textBaseline = 'middle';

        this.paper = colour('paper');
        this.panel = colour('panel');
        this.ink = colour('ink');
        this.quiet = colour('quiet');
        this.rule = colour('rule');
        this.link = colour('link');
        this.alarm = colour('alarm');
        this.caution = colour('caution');
        this.interrupt = colour('interrupt');
        this.hatching = this.pattern(this.quiet, 6, (x, y) => x + y === 5);
        this.dots = this.pattern(INK_ON_TASKS + '80', 4, (x, y) => x === 1 && y === 1);
    }

    /**
     * @param {string} colour
     * @param {number} size
     * @param {(x: number, y: number) => boolean} isInked
     */
    pattern(colour, size, isInked) {
        const tile = Object.assign(document.createElement('canvas'), {width: size, height: size});
        const context = /** @type {CanvasRenderingContext2D} */ (tile.getContext('2d'));

        context.fillStyle = colour;
        for (let i = 0; i < size * size; i++) {
            if (isInked(i % size, Math.floor(i / size)))
                context.fillRect(i % size, Math.floor(i / size), 1, 1);
        }
        return this.context.createPattern(tile, 'repeat') ?? colour;
    }

    /**
     * Its edges go on the device's pixels, so that neighbours neither blur nor leave seams.
     * @param {string|CanvasPattern} paint
     * @param {number} x
     * @param {number} y
     * @param {number} width
     * @param {number} height
     */
    box(paint, x, y, width, height) {
        /** @param {number} at */
        const snap = at => Math.round(at * this.density) / this.density;

        this.context.fillStyle = paint;
        this.context.fillRect(
            snap(x), snap(y), snap(x + width) - snap(x), snap(y + height) - snap(y));
    }

    /**
     * @param {string} colour
     * @param {number} x
     * @param {number} y
     * @param {number} width
     * @param {number} height
     */
    frame(colour, x, y, width, height) {
        this.context.strokeStyle = colour;
        this.context.lineWidth = 2;
        this.context.strokeRect(Math.round(x), Math.round(y), Math.round(width), height);
    }

    /** @param {string} text */
    widthOf(text) {
        return this.context.measureText(printable(text)).width;
    }

    /**
     * Writes the first of `choices` that fits, or else as much as fits of the last.
     * @param {string} colour
     * @param {string[]} choices
     * @param {number} x
     * @param {number} middle
     * @param {number} room
     */
    label(colour, choices, x, middle, room) {
        let text = choices.find(choice => this.widthOf(choice) <= room);
        const last = choices[choices.length - 1];

        for (let most = Math.min(last.length, room / 5); text === undefined && most >= 3; most--) {
            if (this.widthOf(shortened(last, Math.floor(most))) <= room)
                text = shortened(last, Math.floor(most));
        }
        this.context.fillStyle = colour;
        this.context.fillText(printable(text ?? ''), x, middle + 0.5);
    }
}
