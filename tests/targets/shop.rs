//! A loop that stalls in one turn.
#[repr(C)]
struct PollFd {
    fd: i32,
    events: i16,
    revents: i16,
}

extern "C" {
    fn poll(descriptors: *mut PollFd, count: u64, timeout_ms: i32) -> i32;
}

mod orders {
    #[inline(never)]
    pub fn settle(turn: u32) {
        std::thread::sleep(std::time::Duration::from_millis(300));
        println!("{}", turn);
    }
}

fn main() {
    let mut quiet = PollFd { fd: 2, events: 0, revents: 0 };

    for turn in 0..10 {
        unsafe { poll(&mut quiet, 1, 3) };
        if turn == 5 {
            orders::settle(turn);
        }
    }
}
