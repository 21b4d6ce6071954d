// The last events before the end.

/**
 * @param {LastEvent} event
 * @param {Timeline} timeline
 */
function eventTimeElement(event, timeline) {
    const text = secondsText(event.ns);
    const jump = () => timeline.jumpToUptime(
        event.ns, 0, event,
        [element('b', nameElement(event.event)), ` ${event.detail} at ${text} s`]);

    return timeline.hasUptime(event.ns) ? button('button.link', jump, text) : text;
}

/**
 * @param {PageData} data
 * @param {LastEvent[]} events Oldest first.
 * @param {Timeline} timeline
 * @param {boolean} isBrief
 */
function eventTable(data, events, timeline, isBrief) {
    const {fatal_ns: fatal, length_ns: length} = data.timeline;
    /** @param {LastEvent} event */
    const beforeEnd = event =>
        durationText(Math.max(0, (fatal ?? length) - timeline.timeOf(event.ns)));
    const hasExecutors = new Set(events.map(event => event.executor)).size > 1;
    /** @type {(Column<LastEvent>|false)[]} */
    const columns = [
        {heading: 'At (s)', kind: 'number', cell: event => eventTimeElement(event, timeline)},
        !isBrief && {heading: 'Before the end', kind: 'number', cell: beforeEnd},
        (hasExecutors || !isBrief) && {heading: 'Executor', cell: e => nameElement(e.executor)},
        {heading: 'Task', cell: event => nameElement(event.task)},
        {heading: 'Event', kind: 'code', cell: event => nameElement(event.event)},
        {heading: 'Data', kind: 'code', cell: event => element('bdi', event.detail)},
    ];

    return new Table(isBrief ? 'Just before' : 'Last events', columns, events, Infinity).element;
}

/**
 * @param {PageData} data
 * @param {Timeline} timeline
 */
function showLastEvents(data, timeline) {
    const events = data.last_events;

    byId('last-events')
        .append(
            events.length > 0 ? eventTable(data, events, timeline, false) :
                                element('p', 'The recording has none.'));
}
