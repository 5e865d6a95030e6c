//! Standard input that a signal ends, as the end of a file would, so that the outputs are finished.

use std::io::{self, Cursor, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

const READ_AT_ONCE: usize = 1 << 16;

static STOPPED: AtomicBool = AtomicBool::new(false);

pub struct Stdin {
    /// Whole lines, and no bytes at all at the end.
    lines: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
    is_over: bool,
}

impl Stdin {
    pub fn until_signal() -> anyhow::Result<Self> {
        let (sender, lines) = sync_channel(4);
        let waker = sender.clone();
        ctrlc::set_handler(move || {
            if STOPPED.swap(true, Ordering::SeqCst) {
                std::process::exit(130);
            }
            // A full channel has no reader waiting on it.
            let _ = waker.try_send(Ok(Vec::new()));
        })?;
        std::thread::spawn(move || sender.send(forward(&sender).map(|()| Vec::new())));
        Ok(Self { lines, current: Cursor::default(), is_over: false })
    }
}

/// Half a line is kept back, so that a signal never leaves half a number to be answered.
fn forward(sender: &SyncSender<io::Result<Vec<u8>>>) -> io::Result<()> {
    let (mut held, mut buffer) = (Vec::new(), vec![0; READ_AT_ONCE]);
    while !STOPPED.load(Ordering::SeqCst) {
        let count = match io::stdin().read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            other => other?,
        };
        held.extend(&buffer[..count]);
        let whole = match held.iter().rposition(|byte| b"\n\r".contains(byte)) {
            _ if count == 0 || held.len() > sor_table::MAX_LINE_BYTES => held.len(),
            end => end.map_or(0, |end| end + 1),
        };
        if whole > 0 && sender.send(Ok(held.drain(..whole).collect())).is_err() || count == 0 {
            break;
        }
    }
    Ok(())
}

impl Read for Stdin {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if !self.is_over && self.current.position() == self.current.get_ref().len() as u64 {
            let next = if STOPPED.load(Ordering::SeqCst) {
                self.lines.try_recv().ok()
            } else {
                self.lines.recv().ok()
            };
            self.current = Cursor::new(next.transpose()?.unwrap_or_default());
            self.is_over = self.current.get_ref().is_empty();
        }
        self.current.read(into)
    }
}
