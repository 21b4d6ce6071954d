// A table that is made from a list of columns, shows its rows lazily, and may be sorted.

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} heading
 * @property {(row: Row, index: number) => Child|Child[]} cell
 * @property {string} [kind] The class of its cells.
 * @property {(row: Row) => number|string|null} [key] Makes it sortable. Null always sorts last.
 * @property {boolean} [rises] It first sorts the least to the top, as names do.
 * @property {Node} [before] Goes before the heading, as a swatch does.
 * @property {Node} [below] Goes under the heading, as a scale does.
 */

/** @type {Intl.Collator|undefined} Made at its first use, since that is slow. */
let collator;

/**
 * @param {string} one
 * @param {string} other
 */
function compareNames(one, other) {
    collator = collator ?? new Intl.Collator('en', {numeric: true});
    return collator.compare(one, other);
}

/** @template Row */
class Table {
    /**
     * @param {string} label
     * @param {(Column<Row>|false)[]} columns
     * @param {Row[]} rows
     * @param {number} first How many rows to show at first.
     * @param {(line: HTMLElement, row: Row) => void} [finishLine]
     */
    constructor(label, columns, rows, first, finishLine) {
        this.columns = columns.flatMap(column => column ? [column] : []);
        this.first = first;
        this.finishLine = finishLine;
        this.rows = rows;
        /** @type {Column<Row>|null} */
        this.sortedBy = null;
        this.isAscending = false;
        this.headings = this.columns.map(column => this.headingOf(column));
        this.body = element('tbody');
        this.footer = element('div');

        const table =
            element('table', element('thead', element('tr', ...this.headings)), this.body);

        withAttributes(table, {'aria-label': label});
        this.element = element('div', element('div.scrolls', table), this.footer);
        this.show(rows);
    }

    /** @param {Column<Row>} column */
    headingOf(column) {
        const words = column.key ? button('button', () => this.sortBy(column), column.heading) :
                                   column.heading;
        const heading = element('th', column.before ?? null, words, column.below ?? null);

        heading.className = column.kind ?? '';
        // The whole cell is a target, which is easier to hit than its words.
        heading.addEventListener('click', event => {
            if (column.key && event.target !== words) this.sortBy(column);
        });
        return withAttributes(heading, {scope: 'col'});
    }

    /**
     * @param {Row} row
     * @param {number} index
     */
    lineOf(row, index) {
        const cells = this.columns.map(
            ({kind, cell}) => element(kind ? `td.${kind}` : 'td', ...[cell(row, index)].flat()));
        const line = element('tr', ...cells);

        this.finishLine?.(line, row);
        return line;
    }

    /** @param {Row[]} rows */
    show(rows) {
        const lineOf = this.lineOf.bind(this);

        this.rows = rows;
        fill(this.footer, fillLazily(this.body, this.sortedRows(), this.first, lineOf));
    }

    /**
     * Sorts names ascending and numbers descending. Sorting again reverses that.
     * @param {Column<Row>} column
     */
    sortBy(column) {
        this.isAscending = column === this.sortedBy ? !this.isAscending :
                                                      column.rises ?? column.kind === 'name-cell';
        this.sortedBy = column;
        this.headings.forEach(heading => heading.removeAttribute('aria-sort'));
        this.headings[this.columns.indexOf(column)].setAttribute(
            'aria-sort', this.isAscending ? 'ascending' : 'descending');
        this.show(this.rows);
    }

    sortedRows() {
        const key = this.sortedBy?.key;

        if (!key) return this.rows;

        const sign = this.isAscending ? 1 : -1;


        return [...this.rows].sort((one, other) => {
            const [a, b] = [key(one), key(other)];

            if (a === null || b === null) return Number(a === null) - Number(b === null);
            return sign * (typeof a === 'number' ? a - Number(b) : compareNames(a, String(b)));
        });
    }
}

/**
 * A column of pids, where the recording has more than one.
 * @param {Report} report
 * @returns {Column<{pid?: number}>|false}
 */
function pidColumn(report) {
    return (report.processes?.length ?? 0) > 1 &&
        {heading: 'Pid', kind: 'number', cell: row => String(row.pid ?? '-')};
}

/**
 * @template Row
 * @param {string} heading
 * @param {(row: Row) => number|null} key
 * @param {(value: number) => string} format
 * @returns {Column<Row>}
 */
function figureColumn(heading, key, format) {
    /** @param {Row} row */
    function cell(row) {
        const value = key(row);

        return value === null ? '-' : format(value);
    }

    return {heading, kind: 'number', key, cell};
}
