// The flame graph of all stall time, and the profile of one stall.

const FLAME_ROW_HEIGHT = 20;
const FUNCTIONS_IN_PROFILE = 4;

/** A narrower function is not drawn until the reader zooms in. */
const LEAST_FLAME_SHARE = 0.002;

/**
 * @typedef {object} FlameNode
 * @property {string} name
 * @property {FlameNode|null} parent
 * @property {FlameNode[]} children
 * @property {number} ns With its callees.
 */

/**
 * Returns the nodes in the order of the data, and then the root.
 * @param {FlameData} data
 */
function unpackFlame({names, nodes}) {
    /** @type {FlameNode} */
    const root = {name: 'All stalls', parent: null, children: [], ns: 0};
    /** @type {FlameNode[]} */
    const all = [];

    for (const [parent, name, ns] of nodes) {
        /** @type {FlameNode} */
        const node = {name: names[name], parent: all[parent] ?? root, children: [], ns: 0};

        node.parent?.children.push(node);
        all.push(node);
        for (const each of pathTo(node)) each.ns += ns;
    }
    return [...all, root];
}

/**
 * The node and its callers, innermost first.
 * @param {FlameNode} node
 */
function pathTo(node) {
    const path = [node];

    for (let each = node.parent; each; each = each.parent) path.push(each);
    return path;
}

/**
 * The time under the functions that match. A match inside another counts once.
 * @param {FlameNode} node
 * @param {(node: FlameNode) => boolean} matches
 * @returns {number}
 */
function matchedNs(node, matches) {
    return matches(node) ? node.ns :
                           node.children.reduce((sum, child) => sum + matchedNs(child, matches), 0);
}

class FlameGraph {
    /** @param {FlameNode} root */
    constructor(root) {
        this.root = root;
        this.focus = root;
        this.graph = byId('flame-graph');
        this.search = /** @type {HTMLInputElement} */ (byId('flame-search'));
        this.search.addEventListener('input', () => this.draw());
        this.draw();
    }

    /** @param {FlameNode} node */
    matches(node) {
        const wanted = this.search.value.trim().toLowerCase();

        return wanted !== '' && node !== this.root && node.name.toLowerCase().includes(wanted);
    }

    /** @param {FlameNode} node */
    zoomTo(node) {
        this.focus = node;
        this.draw();
        /** @type {HTMLElement|null} */ (this.graph.querySelector('[aria-current]'))?.focus({
            preventScroll: true
        });
    }

    /**
     * @param {FlameNode} node
     * @param {number} depth
     * @param {number} left A share of the graph's width, as is the next.
     * @param {number} width
     */
    box(node, depth, left, width) {
        const figures = `${durationText(node.ns)}, ${shareText(node.ns, this.root.ns)}`;
        const box = button('button', () => this.zoomTo(node), element('bdi', node.name));
        const hash = [...node.name].reduce((sum, each) => sum + (each.codePointAt(0) ?? 0), 0);

        withAttributes(box, {title: `${figures}: ${shortened(node.name, 300)}`});
        box.classList.toggle('matches', this.matches(node));
        if (node === this.focus) box.setAttribute('aria-current', 'true');
        box.style.cssText = `top: ${depth * FLAME_ROW_HEIGHT}px; left: ${100 * left}%; ` +
            `width: ${100 * width}%; --hue: ${10 + hash % 40}`;
        return box;
    }

    draw() {
        const callers = pathTo(this.focus).reverse();
        const boxes = callers.map((node, depth) => this.box(node, depth, 0, 1));
        let rows = callers.length;

        /** @type {(node: FlameNode, depth: number, left: number) => void} */
        const addCallees = (node, depth, left) => {
            for (const child of node.children.sort((one, other) => other.ns - one.ns)) {
                const width = child.ns / this.focus.ns;

                if (width < LEAST_FLAME_SHARE) break;
                boxes.push(this.box(child, depth, left, width));
                rows = Math.max(rows, depth + 1);
                addCallees(child, depth + 1, left);
                left += width;
            }
        };

        addCallees(this.focus, rows, 0);
        this.graph.replaceChildren(...boxes);
        this.graph.style.height = `${rows * FLAME_ROW_HEIGHT}px`;

        const isSearching = this.search.value.trim() !== '';
        const ns = isSearching ? matchedNs(this.root, node => this.matches(node)) : this.focus.ns;

        fill(
            byId('flame-sum'), isSearching ? 'Matches' : nameElement(this.focus.name, NAME_IN_LINE),
            `: ${durationText(ns)}, ${shareText(ns, this.root.ns)}`);
    }
}

/**
 * Where one stall's time went, if that was more than one place.
 * @param {Timeline} timeline
 * @param {number} index
 */
function profileElement({flame, profiles, report}, index) {
    const parts = profiles[index] ?? [];
    const lines = parts.map(([node, ns]) => {
        const share = shareText(ns, report.stalls[index].duration_ns);
        const names = pathTo(flame[node]).slice(0, -2).slice(0, FUNCTIONS_IN_PROFILE);
        const line = element(
            'li', element('b', `${durationText(ns)}, ${share}`), ' in ',
            element(
                'bdi.code',
                names.map(each => shortened(each.name, NAME_IN_LINE)).join(' < ') || '?'));

        line.style.setProperty('--share', share);
        return line;
    });

    return lines.length > 1 &&
        withAttributes(element('ul.profile', ...lines), {'aria-label': 'Profile'});
}

/** @param {Timeline} timeline */
function showFlame({flame}) {
    const root = flame[flame.length - 1];

    byId('flame').hidden = !root.children.some(task => task.children.length > 0);
    if (!byId('flame').hidden) new FlameGraph(root);
}
