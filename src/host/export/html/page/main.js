// Builds the page from its data.

/**
 * Follows the system's choice of light or dark, until the button is pressed.
 * @param {() => void} onChange
 */
function followTheme(onChange) {
    const system = matchMedia('(prefers-color-scheme: dark)');
    const toggle = byId('theme');
    const root = document.documentElement;

    /** @param {boolean} isDark */
    function setTheme(isDark) {
        root.dataset.theme = isDark ? 'dark' : 'light';
        toggle.setAttribute('aria-pressed', String(isDark));
        onChange();
    }

    system.addEventListener('change', () => setTheme(system.matches));
    toggle.addEventListener('click', () => setTheme(root.dataset.theme !== 'dark'));
    setTheme(system.matches);
}

function main() {
    /** @type {PageData} */
    const data = JSON.parse(byId('data').textContent ?? '');
    const timeline = new Timeline(data);

    followTheme(() => timeline.repaint());
    document.title = `${printable(data.title)} - kymo`;
    fill(byId('title'), data.title);
    showHeadline(data);
    showCautions(data.report);
    if (data.ending.is_death) showDeaths(data, timeline);
    showProblems(data.report, timeline);
    showStalls(data.report, timeline);
    showTimeline(data, timeline);
    showFlame(timeline);
    showTasks(data.report, timeline);
    showExecutors(data.report);
    showInterrupts(data.report);
    showLastEvents(data, timeline);
    byId('text').textContent =
        data.text.replace(/; see --json$/gm, '').split('\n').map(printable).join('\n');

    // With no timeline, open the text report instead.
    byId('text-report').querySelector('details')?.toggleAttribute('open', timeline.isEmpty);
}
