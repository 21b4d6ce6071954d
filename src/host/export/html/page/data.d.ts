// The data that the command puts in the page. This file is for the type checker and the reader.

interface PageData {
    title: string;
    report: Report;
    text: string;
    /** In the text report's words, without the stack. */
    ending: Ending;
    last_events: LastEvent[];
    /** The most severe comes first. */
    deaths: Death[];
    death_count: number;
    flame: FlameData;
    timeline: TimelineData;
}

interface Ending {
    is_death: boolean;
    lines: string[];
}

interface Death extends Ending {
    fatal: Fatal|null;
    events: LastEvent[];
    /** On the timeline, if it is known. */
    at_ns: number|null;
    pid?: number;
}

interface FlameData {
    names: string[];
    /** A parent comes before its children. A task has none, which is -1. */
    nodes: [parent: number, name: number, own_ns: number][];
    /** For each of the report's stalls, its heaviest nodes. */
    profiles: [node: number, ns: number][][];
}

/** What the page uses of `kymo report --json`, which docs/commands.md describes. */
interface Report {
    host: string|null;
    start_time: string|null;
    events: number;
    lost_events: number;
    duration_ns: number;
    stall_threshold_ns: number;
    stall_count: number;
    stalls: Stall[];
    stall_groups: StallGroup[];
    problem_count: number;
    problems: Problem[];
    interrupts: Interrupt[];
    long_passes: Delay[];
    long_wake_delays: Delay[];
    tasks: Task[];
    executors: Executor[];
    processes?: object[];
    processes_unwatched?: number;
    fatal: Fatal|null;
    warnings: string[];
    complete: boolean;
    rows_left_out?: Record<string, number>;
    range?: {since_ns: number|null, until_ns: number|null};
}

interface Frame {
    function: string|null;
    file: string|null;
    line: number|null;
    module: string|null;
    offset: string|null;
}

interface Fatal {
    task: string|null;
    in_interrupt: boolean;
    frames: Frame[];
    stack_truncated?: boolean;
    tid?: number|null;
}

interface Explanation {
    cause: string;
    call: string|null;
    stack: string[];
    frames: Frame[];
    stack_truncated: boolean;
    stack_uncertain: boolean;
    waiting_for: {kind: string, name: string|null, frames: Frame[]|null, stack_uncertain: boolean}|
        null;
    test: string|null;
    pid?: number;
}

interface Stall extends Explanation {
    task: string;
    executor: string;
    start_ns: number;
    duration_ns: number;
    time: string|null;
    computing_ns: number|null;
    blocked_ns: number|null;
    descheduled_ns: number|null;
    still_running: boolean;
}

interface StallGroup extends Explanation {
    task: string;
    count: number;
    total_ns: number;
    longest_ns: number;
}

interface Problem {
    kind: 'starved'|'deadlock'|'inversion'|'missed_deadline';
    task: string;
    object: string|null;
    holder: string|null;
    start_ns: number;
    duration_ns: number;
    deadline_ns: number|null;
    still_open: boolean;
    blamed: {task: string, ns: number}[];
    blamed_is_estimate: boolean;
    pid?: number;
}

interface Interrupt {
    name: string;
    count: number;
    total_ns: number;
    max_ns: number;
    per_second: number;
    pid?: number;
}

interface Delay {
    task?: string|null;
    executor: string;
    start_ns: number;
    duration_ns: number;
    filled_by: {task: string|null, runs: number, run_ns: number}[];
    pid?: number;
}

interface Spread {
    p50_ns: number;
    p99_ns: number;
    buckets: {from_ns: number, count: number}[];
}

interface Task {
    name: string;
    idle: boolean;
    runs: number;
    run_ns: number;
    max_run_ns: number;
    max_run_end_ns: number|null;
    run_lengths: Spread|null;
    wakes?: number;
    max_wake_delay_ns?: number;
    wake_delays?: Spread|null;
    pid?: number;
}

interface Executor {
    name: string;
    idle_ns: number;
    run_ns: number;
    interrupt_ns: number;
    overhead_ns: number;
    unknown_ns: number;
    current: {task: string, running_ns: number, at_least?: boolean}|null;
    pid?: number;
}

interface LastEvent {
    ns: number;
    executor: string|null;
    task: string|null;
    event: string;
    detail: string;
    pid?: number;
}

/**
 * A run, an interrupt or a gap, which begins `after` the end of the item before. `own` leaves out
 * interrupts and preemption. With a `count` it is a summary of that many short ones, of which
 * `name` had the most time, `named_own`.
 */
type Item =
    [after: number, length: number, name: number, own?: number, count?: number, named_own?: number];

/** Times are nanoseconds from `origin_ns`, which is an uptime that may pass 2^53. */
interface TimelineData {
    origin_ns: string;
    length_ns: number;
    /** Before this, only long runs are known. */
    events_from_ns: number;
    fatal_ns: number|null;
    run_count: number;
    summarised_count: number;
    /** Only runs shorter than this are summarised. */
    grain_ns: number;
    names: string[];
    lanes: {name: string, process: string|null, runs: Item[], interrupts: Item[], gaps: number}[];
    /** A wait is named by its state: "ready", or "blocked" and on what. */
    task_lanes: {name: string, runs: Item[], waits: Item[]}[];
    gaps: Item[][];
    lanes_left_out: number;
    /** In the order of the report's stalls. The lane is -1 where it was left out. */
    stalls: [lane: number, start: number, end: number][];
}
