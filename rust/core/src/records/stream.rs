//! A compressed file or a pipe. Only one thread can read it at a time, so each task starts the next.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;

use super::window::Window;
use crate::Result;
use crate::buffer::Buffer;
use crate::process::lock;
use crate::runtime::{Host, Lane, Monitor, Task, guarded};
use crate::source::{Chunk, Content, InOrder, Medium, ReadAt, ReadOptions, Scanner};

const BLOCK: usize = 512 << 10;

#[derive(Default)]
struct Shared {
    /// Absent while a task has it, and at the end.
    scanner: Option<Scanner>,
    ready: VecDeque<Result<Chunk>>,
}

pub struct Stream {
    shared: Arc<Monitor<Shared>>,
    window: Window,
}

impl Stream {
    pub fn new(content: Content, options: ReadOptions, window: Window) -> Self {
        let shared = Shared { scanner: Some(Scanner::new(content, options, 0)), ready: VecDeque::new() };
        let stream = Self { shared: Arc::new(Monitor::new(shared)), window };
        // A remote file may be opened long before its turn, so it waits until it is given room.
        if stream.window.medium != Medium::Remote {
            stream.start();
        }
        stream
    }

    /// Reads on, and tells about how many bytes it holds until its first chunk is taken.
    pub fn start(&self) -> usize {
        read_on(&self.shared, &self.window);
        self.window.block + self.window.inflated
    }

    pub fn next(&mut self, host: &dyn Host) -> Result<Chunk> {
        loop {
            let chunk = lock(&self.shared.state).ready.pop_front();
            read_on(&self.shared, &self.window);
            match chunk {
                Some(chunk) => return chunk,
                None => self.shared.wait(host, |shared| !shared.ready.is_empty())?,
            }
        }
    }
}

/// Starts a task for the next chunk, unless one is running or enough are waiting.
fn read_on(shared: &Arc<Monitor<Shared>>, window: &Window) {
    let mut state = lock(&shared.state);
    let waiting: usize = state.ready.iter().flatten().map(|chunk| chunk.buffer.len()).sum();
    let Some(mut scanner) = state.scanner.take_if(|_| waiting < window.inflated) else { return };
    drop(state);
    let pool = match window.workers.pool(Lane::for_medium(window.medium, Lane::Stream)) {
        Ok(pool) => pool,
        Err(error) => return shared.update(|state| state.ready.push_back(Err(error))),
    };
    let (shared, window) = (Arc::downgrade(shared), window.clone());
    pool.spawn_fifo(move || {
        let (least, patient) = (window.block.min(BLOCK), window.medium != Medium::Pipe);
        let chunk = window.meter.time(|| guarded(|| Ok(scanner.next(least, patient))));
        let Some(shared) = shared.upgrade() else { return };
        shared.update(|state| {
            state.scanner = chunk.as_ref().is_ok_and(|chunk| !chunk.last).then_some(scanner);
            state.ready.push_back(chunk);
        });
        read_on(&shared, &window);
    });
}

/// Reads a file from its start: a remote one in large ranges, on several connections.
pub fn in_order(file: Arc<dyn ReadAt>, window: &Window) -> Box<dyn Read + Send> {
    if window.medium == Medium::Disk {
        return InOrder::boxed(file);
    }
    Box::new(Fetcher {
        file,
        window: window.clone(),
        asked: 0,
        ahead: 1,
        pending: VecDeque::new(),
        current: Buffer::default(),
        used: 0,
    })
}

struct Fetcher {
    file: Arc<dyn ReadAt>,
    window: Window,
    asked: u64,
    /// How many ranges may be under way.
    ahead: usize,
    pending: VecDeque<Task<Buffer>>,
    current: Buffer,
    used: usize,
}

impl Read for Fetcher {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.used == self.current.len() {
            // A file that is opened early is not read far, so it should not fetch much.
            self.ahead = (2 * self.ahead).clamp(1, (self.window.budget / self.window.block).min(6));
            while self.asked < self.file.size() && self.pending.len() < self.ahead {
                let (file, offset) = (Arc::clone(&self.file), self.asked);
                self.asked = file.size().min(offset + self.window.block as u64);
                let length = (self.asked - offset) as usize;
                self.pending.push_back(self.window.workers.spawn(Lane::Fetch, move || {
                    let mut buffer = Buffer::new(length)?;
                    file.read_exact_at(&mut buffer, offset).map(|()| buffer)
                }));
            }
            let Some(task) = self.pending.pop_front() else { return Ok(0) };
            (self.current, self.used) = (task.wait(&*self.window.workers)?, 0);
        }
        let count = (&self.current[self.used..]).read(out)?;
        self.used += count;
        Ok(count)
    }
}
