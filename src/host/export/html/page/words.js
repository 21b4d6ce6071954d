// Figures and names as text, in the same forms as the text report.

const UNITS = ['ns', 'us', 'ms', 's'];

/**
 * Escapes control characters, and the marks that would turn the direction of the text after them.
 * @param {string} text
 */
function printable(text) {
    return text.replace(/[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g, mark => {
        const hex = mark.charCodeAt(0).toString(16);

        return hex.length <= 2 ? `\\x${hex.padStart(2, '0')}` : `\\u${hex.padStart(4, '0')}`;
    });
}

/**
 * @param {string} text
 * @param {number} most Characters.
 */
function shortened(text, most) {
    const characters = [...text];

    return characters.length <= most ? text : characters.slice(0, most - 1).join('') + '\u2026';
}

/** @param {string} text */
function capitalised(text) {
    return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {number} ns */
function durationText(ns) {
    const whole = Math.round(ns);
    let thousandths = whole;
    let unit = 1;

    if (whole < 1000) return `${whole} ns`;
    for (; unit + 1 < UNITS.length && thousandths >= 1e6; unit++)
        thousandths = Math.round(whole / 1000 ** unit);
    return `${(thousandths / 1000).toFixed(3)} ${UNITS[unit]}`;
}

/**
 * For the steps of a scale: "10 ms".
 * @param {number} ns
 */
function roundDurationText(ns) {
    return durationText(ns).replace('.000', '');
}

/**
 * An uptime in seconds, with no unit.
 * @param {bigint|number} ns
 * @param {number} [decimals]
 */
function secondsText(ns, decimals = 9) {
    const digits = BigInt(ns).toString().padStart(10, '0');

    return digits.slice(0, -9) + (decimals > 0 ? '.' + digits.slice(-9).slice(0, decimals) : '');
}

/** @param {number} count */
function countText(count) {
    return String(count).replace(/\B(?=(\d{3})+$)/g, ',');
}

/**
 * @param {number} count
 * @param {string} one
 * @param {string} [several]
 */
function counted(count, one, several = one + 's') {
    return `${countText(count)} ${count === 1 ? one : several}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
function shareText(part, whole) {
    return whole > 0 ? `${(100 * part / whole).toFixed(1)}%` : '-';
}

/** @param {Explanation} why */
function causeText(why) {
    return why.call ? `${why.cause} in ${why.call}` : why.cause;
}

/**
 * The date and the time of day in the reader's own time zone, which it names.
 * @param {string|null} time In RFC 3339.
 */
function timeText(time) {
    return time === null ? '-' : new Date(time).toLocaleString('sv', {
        year: 'numeric',
        month: '2-digit',
        day: '2-digit',
        hour: '2-digit',
        minute: '2-digit',
        second: '2-digit',
        timeZoneName: 'short',
    });
}
