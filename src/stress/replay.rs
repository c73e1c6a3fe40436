//! The same stdin for every run.
//!
//! It is read as the runs ask for it, not first to its end: a CI job's stdin may never close.

use std::io::{self, IsTerminal, PipeReader, Read, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

const CHUNK_BYTES: usize = 1 << 16;
/// How often a feeder that waits for input checks whether its run is over.
const PATIENCE: Duration = Duration::from_millis(10);

pub struct Replay(Arc<Mutex<Tape>>);

struct Tape {
    chunks: Vec<Arc<[u8]>>,
    source: Receiver<Arc<[u8]>>,
}

/// Feeding goes on until this is dropped.
pub struct Feeding {
    _run: Arc<()>,
}

impl Replay {
    /// This process's stdin. A terminal counts as empty.
    pub fn of_stdin() -> Self {
        if io::stdin().is_terminal() { Self::of(io::empty()) } else { Self::of(io::stdin()) }
    }

    fn of(mut input: impl Read + Send + 'static) -> Self {
        let (sender, source) = mpsc::sync_channel(0);
        in_background(move || {
            let mut chunk = vec![0; CHUNK_BYTES];
            loop {
                match input.read(&mut chunk) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Ok(length @ 1..) if sender.send(chunk[..length].into()).is_ok() => {}
                    _ => break,
                }
            }
        });
        Self(Arc::new(Mutex::new(Tape { chunks: Vec::new(), source })))
    }

    /// A pipe that gives the input from its start.
    pub fn play(&self) -> io::Result<(PipeReader, Feeding)> {
        let (reader, mut writer) = io::pipe()?;
        let run = Arc::new(());
        let (tape, wanted) = (self.0.clone(), Arc::downgrade(&run));
        // A failed write means that the run has closed its stdin.
        in_background(move || {
            _ = (0..)
                .map_while(|number| chunk(&tape, number, &wanted))
                .try_for_each(|chunk| writer.write_all(&chunk))
        });
        Ok((reader, Feeding { _run: run }))
    }
}

/// Starts a thread that leaves Ctrl-C to the recorder.
fn in_background(work: impl FnOnce() + Send + 'static) {
    crate::record::with_signals_held(|| thread::spawn(work));
}

fn chunk(tape: &Mutex<Tape>, number: usize, run: &Weak<()>) -> Option<Arc<[u8]>> {
    while run.strong_count() > 0 {
        let mut tape = tape.lock().ok()?;
        if let Some(chunk) = tape.chunks.get(number) {
            return Some(chunk.clone());
        }
        match tape.source.recv_timeout(PATIENCE) {
            Ok(chunk) => tape.chunks.push(chunk),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(replay: &Replay, limit: u64) -> Vec<u8> {
        let (pipe, _feeding) = replay.play().unwrap();
        let mut bytes = Vec::new();
        pipe.take(limit).read_to_end(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn every_run_reads_from_the_start() {
        let input: Vec<u8> = (0..1_000_000u32).map(|number| (number % 251) as u8).collect();
        let replay = Replay::of(io::Cursor::new(input.clone()));
        assert_eq!(read(&replay, 10), input[..10]);
        assert!(read(&replay, u64::MAX) == input && read(&replay, u64::MAX) == input);
    }

    #[test]
    fn input_that_never_ends_holds_up_no_run() {
        let (silent, mut writer) = io::pipe().unwrap();
        writer.write_all(b"yes").unwrap();
        for replay in [Replay::of(silent), Replay::of(b"yes".chain(io::repeat(0)))] {
            assert_eq!([read(&replay, 3), read(&replay, 3)], [b"yes"; 2]);
        }
    }
}
