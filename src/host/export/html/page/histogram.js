// Histograms of lengths, all on one logarithmic scale so that rows and columns can be compared.

const MOST_SCALE_LABELS = 4;

/** The first bucket begins at 0, which a logarithmic scale does not have. */
const LEAST_LENGTH_NS = 10;

/**
 * There are two buckets for each doubling: 32, 48, 64, 96 and so on.
 * @param {number} fromNs
 */
function bucketEnd(fromNs) {
    return fromNs < 32 ? fromNs + 16 : fromNs + 2 ** (Math.floor(Math.log2(fromNs + 1)) - 1);
}

class LengthScale {
    /**
     * @param {Spread[]} spreads
     * @param {number} thresholdNs
     */
    constructor(spreads, thresholdNs) {
        let least = Infinity;
        let most = LEAST_LENGTH_NS;

        for (const {from_ns} of spreads.flatMap(spread => spread.buckets)) {
            least = Math.min(least, Math.max(from_ns, LEAST_LENGTH_NS));
            most = Math.max(most, bucketEnd(from_ns));
        }
        this.firstDecade = Math.floor(Math.log10(Math.min(least, most)));
        this.decades = Math.max(1, Math.ceil(Math.log10(most)) - this.firstDecade);
        this.thresholdNs = thresholdNs;
        this.hasThreshold = this.percentAt(thresholdNs) >= 0 && this.percentAt(thresholdNs) <= 100;
    }

    /** @param {number} ns */
    percentAt(ns) {
        return 100 * (Math.log10(Math.max(ns, LEAST_LENGTH_NS)) - this.firstDecade) / this.decades;
    }

    labels() {
        const scale = withAttributes(element('div.scale'), {'aria-hidden': 'true'});
        const step = Math.ceil((this.decades + 1) / MOST_SCALE_LABELS);

        for (let decade = 0; decade <= this.decades; decade += step) {
            const ns = 10 ** (this.firstDecade + decade);
            const label = scale.appendChild(element('span', roundDurationText(ns)));

            label.style.left = `${this.percentAt(ns)}%`;
        }
        return scale;
    }

    /**
     * @param {Spread|null|undefined} spread
     * @param {string} noun What is counted.
     */
    histogram(spread, noun) {
        if (!spread) return null;

        const chart = element('div.histogram');
        const tallest = Math.max(...spread.buckets.map(bucket => bucket.count));

        for (const {from_ns, count} of spread.buckets) {
            const bar = chart.appendChild(element('span'));
            const end = bucketEnd(from_ns);

            bar.style.left = `${this.percentAt(from_ns)}%`;
            bar.style.width = `${this.percentAt(end) - this.percentAt(from_ns)}%`;
            // The square root and the minimum height keep one slow run in a million visible.
            bar.style.height = `${Math.max(12, 100 * Math.sqrt(count / tallest))}%`;
            bar.title =
                `${counted(count, noun)} of ${durationText(from_ns)} to ${durationText(end)}`;
        }
        if (this.hasThreshold) {
            const line = chart.appendChild(element('span.threshold'));

            line.style.left = `${this.percentAt(this.thresholdNs)}%`;
        }
        chart.style.setProperty('--decade', `${100 / this.decades}%`);
        return withAttributes(chart, {
            role: 'img',
            'aria-label': `Half within ${durationText(spread.p50_ns)}, ` +
                `and 99% within ${durationText(spread.p99_ns)}`,
        });
    }
}
