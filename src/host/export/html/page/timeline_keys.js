// The timeline's keys and buttons.

const ZOOM_STEP = 2;
const PAN_STEP = 0.2;

/**
 * Selects the next or previous item. With no lane chosen yet, it begins at an edge of the view.
 * @param {Timeline} timeline
 * @param {1|-1} direction
 */
function stepAlongLane(timeline, direction) {
    const {view, selection, lanes} = timeline;

    if (selection && selection.lane >= 0) {
        timeline.stepTo(neighbourSpot(timeline, selection, direction));
        return;
    }

    const lane = Math.max(0, lanes.findIndex(each => each.runs.items.length > 0));
    const edge = direction > 0 ? view.from : view.to;

    timeline.stepTo(nearestSpot(timeline, lane, selection?.from ?? edge));
}

/**
 * @param {Timeline} timeline
 * @param {1|-1} direction
 */
function stepAcrossLanes(timeline, direction) {
    const {view, selection, lanes} = timeline;
    const lane = !selection || selection.lane < 0 ? 0 : selection.lane + direction;
    const {from, to} = selection && view.boxOf(selection.from, selection.to, 0) ? selection : view;
    const middle = (Math.max(from, view.from) + Math.min(to, view.to)) / 2;

    if (lanes[lane]) timeline.stepTo(nearestSpot(timeline, lane, middle));
}

/**
 * @param {Timeline} timeline
 * @returns {{keys: string[], button?: string, act: () => void}[]}
 */
function timelineCommands(timeline) {
    const {view} = timeline;
    const zoomToSelection = () => timeline.selection && timeline.zoomTo(timeline.selection);

    return [
        {keys: ['+', '=', 'w'], button: 'zoom-in', act: () => timeline.zoom(1 / ZOOM_STEP)},
        {keys: ['-', '_', 's'], button: 'zoom-out', act: () => timeline.zoom(ZOOM_STEP)},
        {keys: ['0', 'home'], button: 'show-all', act: () => timeline.showAll()},
        {keys: ['r'], button: 'show-events', act: () => timeline.showEvents()},
        {keys: ['e', 'end'], button: 'show-end', act: () => timeline.jumpToEnd()},
        {keys: ['n'], button: 'next-stall', act: () => timeline.jumpToNextStall(1)},
        {keys: ['p'], button: 'previous-stall', act: () => timeline.jumpToNextStall(-1)},
        {
            keys: [']'],
            button: 'later-stall',
            act: () => timeline.jumpToNextStall(1, timeline.stallsByTime)
        },
        {
            keys: ['['],
            button: 'earlier-stall',
            act: () => timeline.jumpToNextStall(-1, timeline.stallsByTime)
        },
        {keys: ['a', 'arrowleft'], act: () => view.pan(-PAN_STEP * view.width)},
        {keys: ['d', 'arrowright'], act: () => view.pan(PAN_STEP * view.width)},
        {keys: ['.'], act: () => stepAlongLane(timeline, 1)},
        {keys: [','], act: () => stepAlongLane(timeline, -1)},
        {keys: ['arrowdown'], act: () => stepAcrossLanes(timeline, 1)},
        {keys: ['arrowup'], act: () => stepAcrossLanes(timeline, -1)},
        {keys: ['z', 'enter'], act: zoomToSelection},
        {keys: ['escape'], act: () => timeline.select(null)},
    ];
}

/** @param {Timeline} timeline */
function listenToKeys(timeline) {
    const commands = timelineCommands(timeline);

    for (const {button, act} of commands) {
        if (button) byId(button).addEventListener('click', act);
    }
    document.addEventListener('keydown', event => {
        const key = event.key.toLowerCase();
        const command = commands.find(({keys}) => keys.includes(key));
        // Arrows, Enter and the like have other jobs elsewhere on the page.
        const isOurs = event.target === byId('lanes') ||
            ((key.length === 1 || key === 'escape') && !(event.target instanceof HTMLInputElement));

        if (command && isOurs && !event.ctrlKey && !event.metaKey && !event.altKey) {
            event.preventDefault();
            command.act();
        }
    });
}
