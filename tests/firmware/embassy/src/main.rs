//! Calls the hooks in the order of embassy-executor 0.9, on a clock of its own, and prints the dump.

use std::sync::atomic::{AtomicU64, Ordering};

extern "Rust" {
    fn _embassy_trace_poll_start(executor: u32);
    fn _embassy_trace_task_new(executor: u32, task: u32);
    fn _embassy_trace_task_ready_begin(executor: u32, task: u32);
    fn _embassy_trace_task_exec_begin(executor: u32, task: u32);
    fn _embassy_trace_task_end(executor: u32, task: u32);
    fn _embassy_trace_task_exec_end(executor: u32, task: u32);
    fn _embassy_trace_executor_idle(executor: u32);
}

static MICROS: AtomicU64 = AtomicU64::new(1);

fn spend(ms: u64) {
    MICROS.fetch_add(ms * 1000, Ordering::Relaxed);
}

unsafe fn poll(executor: u32, task: u32, ends: bool, body: impl FnOnce()) {
    _embassy_trace_task_ready_begin(executor, task);
    spend(2);
    _embassy_trace_poll_start(executor);
    _embassy_trace_task_exec_begin(executor, task);
    body();
    if ends {
        _embassy_trace_task_end(executor, task);
    }
    _embassy_trace_task_exec_end(executor, task);
    _embassy_trace_executor_idle(executor);
}

fn main() {
    let mut log = String::new();

    kymo_embassy::name_executor(1, "thread mode");
    kymo_embassy::start(|| MICROS.load(Ordering::Relaxed)).unwrap();
    // SAFETY: the crate defines these with the same types.
    unsafe {
        for executor in 1..=4 {
            kymo_embassy::name_task(executor * 100, "blink").unwrap();
            _embassy_trace_task_new(executor, executor * 100);
            poll(executor, executor * 100, false, || spend(1));
            poll(executor, executor * 100, true, || spend(1));
        }
        _embassy_trace_task_new(1, 100);
        poll(1, 100, true, || spend(1));
        _embassy_trace_task_new(1, 500);
        poll(1, 500, true, || {
            kymo_embassy::name_this_task("slow").unwrap();
            kymo_embassy::interrupt(17, || spend(5));
            spend(200);
        });
    }
    kymo_embassy::dump(&mut log).unwrap();
    print!("{log}");
}
