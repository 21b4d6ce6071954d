//! Provides the hooks of embassy-executor's `trace` feature, and records them with kymo.
//!
//! Everything here is safe to call in any task or interrupt, on one core. docs/kernels.md has an
//! example.
#![no_std]

use core::ffi::c_void;
use core::fmt::Write;
use core::sync::atomic::{AtomicPtr, Ordering};
use core::{mem, ptr, slice, str};

type Writer = extern "C" fn(*mut c_void, *const u8, usize) -> i32;

extern "C" {
    fn kymo_start(config: *const c_void) -> i32;
    fn kymo_node_open(name: *const u8) -> *mut c_void;
    fn kymo_node_adopt(node: *mut c_void, task: usize) -> i32;
    fn kymo_node_adopt_current(node: *mut c_void) -> i32;
    fn kymo_hook_executor(executor: usize, name: *const u8) -> *mut c_void;
    fn kymo_hook_pass(executor: usize);
    fn kymo_hook_run_begin(executor: usize, task: usize);
    fn kymo_hook_run_end(executor: usize, task: usize);
    fn kymo_hook_idle(executor: usize);
    fn kymo_hook_wake(executor: usize, task: usize);
    fn kymo_hook_task_end(executor: usize, task: usize);
    fn kymo_on_task_create(node: *mut c_void, task: usize);
    fn kymo_on_interrupt_entry(vector: usize);
    fn kymo_on_interrupt_exit(vector: usize);
    fn kymo_on_fatal(code: usize, pc: usize, caller: usize);
    fn kymo_dump_base64_(write: Writer, context: *mut c_void) -> i32;
}

/// A negative error number, as the C function of the same name returns it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error(pub i32);

fn check(result: i32) -> Result<(), Error> {
    if result == 0 {
        Ok(())
    } else {
        Err(Error(result))
    }
}

static CLOCK: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());

#[no_mangle]
extern "C" fn kymo_embassy_now() -> u64 {
    // SAFETY: only `start` stores a pointer, and that is such a function. Null is `None`.
    let clock: Option<fn() -> u64> = unsafe { mem::transmute(CLOCK.load(Ordering::Relaxed)) };

    clock.map_or(0, |now| now())
}

/// Starts recording. `micros` gives the time in microseconds, and is called with interrupts masked.
pub fn start(micros: fn() -> u64) -> Result<(), Error> {
    CLOCK.store(micros as *mut (), Ordering::Relaxed);
    // SAFETY: firmware takes no configuration.
    check(unsafe { kymo_start(ptr::null()) })
}

/// A name as C wants it, cut at 63 bytes.
fn terminated(name: &str) -> [u8; 64] {
    let mut bytes = [0; 64];

    for (place, byte) in bytes[..63].iter_mut().zip(name.bytes()) {
        *place = byte;
    }
    bytes
}

/// Names the task with this `SpawnToken::id`, until it ends. Tasks of one name are summed.
pub fn name_task(task: u32, name: &str) -> Result<(), Error> {
    // SAFETY: the name is terminated and is copied. A null node gets an error.
    check(unsafe { kymo_node_adopt(kymo_node_open(terminated(name).as_ptr()), task as usize) })
}

/// Names the task that calls this, from its present run on.
pub fn name_this_task(name: &str) -> Result<(), Error> {
    // SAFETY: as in `name_task`.
    check(unsafe { kymo_node_adopt_current(kymo_node_open(terminated(name).as_ptr())) })
}

/// Names the executor with this `Spawner::executor_id`. Call it before the first spawn there.
pub fn name_executor(executor: usize, name: &str) {
    // SAFETY: the name is terminated and is copied.
    unsafe { kymo_hook_executor(executor as u32 as usize, terminated(name).as_ptr()) };
}

/// Runs an interrupt's handler, and takes its time out of the task that it interrupts.
pub fn interrupt<Output>(vector: usize, handler: impl FnOnce() -> Output) -> Output {
    // SAFETY: these take any number, and the closure makes them nest.
    unsafe { kymo_on_interrupt_entry(vector) };
    let output = handler();
    unsafe { kymo_on_interrupt_exit(vector) };
    output
}

/// Records a fault or a panic. `pc` and `caller` are from the exception frame, or 0.
pub fn on_fatal(code: usize, pc: usize, caller: usize) {
    // SAFETY: the addresses are only stored.
    unsafe { kymo_on_fatal(code, pc, caller) }
}

/// Writes the recording as lines of text, for `kymo report`.
pub fn dump<Out: Write>(out: &mut Out) -> Result<(), Error> {
    extern "C" fn write<Out: Write>(out: *mut c_void, line: *const u8, size: usize) -> i32 {
        const EIO: i32 = 5;

        // SAFETY: `out` is the reference that `dump` holds, and a line is ASCII.
        let result = unsafe {
            let text = str::from_utf8_unchecked(slice::from_raw_parts(line, size));

            (*out.cast::<Out>()).write_str(text)
        };
        result.map_or(-EIO, |()| 0)
    }

    // SAFETY: the context is used only during the call.
    check(unsafe { kymo_dump_base64_(write::<Out>, (out as *mut Out).cast()) })
}

macro_rules! hooks {
    ($($hook:ident($($id:ident),*) => $call:ident;)*) => {$(
        #[no_mangle]
        fn $hook($($id: u32),*) {
            // SAFETY: ids are only compared, and an executor calls its hooks one at a time.
            unsafe { $call($($id as usize),*) }
        }
    )*};
}

hooks! {
    _embassy_trace_poll_start(executor) => kymo_hook_pass;
    _embassy_trace_task_ready_begin(executor, task) => kymo_hook_wake;
    _embassy_trace_task_exec_begin(executor, task) => kymo_hook_run_begin;
    _embassy_trace_task_exec_end(executor, task) => kymo_hook_run_end;
    _embassy_trace_task_end(executor, task) => kymo_hook_task_end;
    _embassy_trace_executor_idle(executor) => kymo_hook_idle;
}

#[no_mangle]
fn _embassy_trace_task_new(_executor: u32, task: u32) {
    // SAFETY: with no node, this only records an event.
    unsafe { kymo_on_task_create(ptr::null_mut(), task as usize) }
}
