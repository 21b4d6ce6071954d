// Makes elements. Text only ever becomes text nodes and attributes, never markup.

/** @typedef {Node|string|null|false} Child Null and false are left out. */

/** @param {string} id */
function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Child[]} children */
function nodesOf(children) {
    return children.flatMap(
        child => !child ? [] : [typeof child === 'string' ? printable(child) : child]);
}

/**
 * @param {string} tag A tag's name, and then any classes, as in `td.number`.
 * @param {Child[]} children
 */
function element(tag, ...children) {
    const [name, ...classes] = tag.split('.');
    const made = document.createElement(name);

    if (classes.length > 0) made.className = classes.join(' ');
    made.append(...nodesOf(children));
    return made;
}

/**
 * Replaces what an element holds, and shows it.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
function fill(parent, ...children) {
    parent.replaceChildren(...nodesOf(children));
    parent.hidden = false;
}

/**
 * @param {HTMLElement} target
 * @param {Record<string, string>} attributes
 */
function withAttributes(target, attributes) {
    for (const [name, value] of Object.entries(attributes))
        target.setAttribute(name, printable(value));
    return target;
}

/**
 * A name from the traced program, set apart so that its direction cannot reorder a sentence.
 * @param {string|null|undefined} name
 * @param {number} [most] Characters.
 */
function nameElement(name, most = Infinity) {
    const shown = name === '' ? '(no name)' : shortened(name ?? '-', most);

    return withAttributes(element('bdi.name', shown), name && shown !== name ? {title: name} : {});
}

/**
 * @param {string} tag As for `element`.
 * @param {() => void} action
 * @param {Child[]} children
 */
function button(tag, action, ...children) {
    const made = withAttributes(element(tag, ...children), {type: 'button'});

    made.addEventListener('click', action);
    return made;
}

/** @param {string} kind A class that gives it a colour and a pattern. */
function swatch(kind) {
    return element(`span.swatch.is-${kind}`);
}

const ROWS_PER_STEP = 200;

/**
 * Puts the first rows in `parent`, and gives a button for more, as thousands are slow to lay out.
 * @template Row
 * @param {HTMLElement} parent
 * @param {Row[]} rows
 * @param {number} first
 * @param {(row: Row, index: number) => HTMLElement} elementOf
 */
function fillLazily(parent, rows, first, elementOf) {
    const more = button('button.more', () => add(ROWS_PER_STEP));

    /** @param {number} count */
    function add(count) {
        const shown = parent.childElementCount;

        parent.append(...rows.slice(shown, shown + count).map((r, i) => elementOf(r, shown + i)));

        const left = rows.length - parent.childElementCount;

        more.hidden = left === 0;
        more.textContent = left > ROWS_PER_STEP ?
            `Show ${ROWS_PER_STEP} more of the other ${countText(left)}` :
            `Show ${left} more`;
    }

    parent.replaceChildren();
    add(first);
    return more;
}
