//! tokio_server PORT multi-thread|current-thread: answers HTTP until SIGINT.

use std::sync::atomic::{compiler_fence, Ordering};
use std::time::{Duration, Instant};
use std::{env, io, thread};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Builder;

const STALL: Duration = Duration::from_millis(100);

#[inline(never)]
fn block_in_handler() {
    thread::sleep(STALL);
    // A tail call would take this function off the stack.
    compiler_fence(Ordering::SeqCst);
}

#[inline(never)]
fn compute_in_handler() {
    let start = Instant::now();
    while start.elapsed() < STALL {}
}

/// Takes each read for one request, which holds for these clients on loopback.
async fn serve(mut stream: TcpStream) -> io::Result<()> {
    let mut request = [0; 1024];
    while stream.read(&mut request).await? > 0 {
        if request.starts_with(b"GET /block ") {
            block_in_handler();
        } else if request.starts_with(b"GET /compute ") {
            compute_in_handler();
        } else if request.starts_with(b"GET /spawn-blocking ") {
            tokio::task::spawn_blocking(|| thread::sleep(4 * STALL)).await?;
        }
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok").await?;
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let arguments: Vec<String> = env::args().collect();
    let mut builder = match arguments[2].as_str() {
        "multi-thread" => Builder::new_multi_thread(),
        _ => Builder::new_current_thread(),
    };
    // With several workers, some park while one waits in epoll.
    builder.worker_threads(4).enable_all().build()?.block_on(async {
        let listener = TcpListener::bind(format!("127.0.0.1:{}", arguments[1])).await?;
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(stream));
            }
        });
        tokio::signal::ctrl_c().await
    })
}
