//! A file that appears whole or not at all.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use same_file::Handle;

use crate::{Error, Result};

const BUFFERED_BYTES: usize = 1 << 18;
/// The disk is set to work on this much while more is made, so that a commit has little to wait for.
const UNSYNCED_BYTES: usize = 1 << 22;

/// Where a result goes. The bytes gather in a hidden file beside the path, which
/// [`Output::commit`] renames into place. Dropped before that, it leaves the path as it was.
#[derive(Debug)]
pub struct Output {
    path: PathBuf,
    /// `None` for standard output.
    file: Option<BufWriter<File>>,
    /// The hidden file and its final name, unless the bytes go straight to a pipe or device.
    rename: Option<(PathBuf, PathBuf)>,
    unsynced: usize,
    syncing: Option<JoinHandle<io::Result<()>>>,
}

impl Output {
    /// Claims `path`, and waits while another run is writing to it. `-` is standard output.
    pub fn create(path: &Path) -> Result<Self> {
        Self::create_apart_from(path, &[], &|| {})
    }

    /// As [`Output::create`], but refuses to replace one of `inputs` or to add a part to one.
    /// `waiting` is called before any wait.
    pub fn create_apart_from(path: &Path, inputs: &[&Path], waiting: &dyn Fn()) -> Result<Self> {
        let is_file = path.is_file();

        let is_part = path.extension().is_some_and(|ending| {
            ending == "parquet"
                || ending == "csv" && inputs.iter().any(|input| is_folder_of_text(input))
        });
        for input in inputs {
            let within = || Some(Self::destination(path).starts_with(input.canonicalize().ok()?));
            let same =
                is_file && input.is_file() && same_file::is_same_file(path, input).unwrap_or(false);
            if same || is_part && within() == Some(true) {
                let cause = format_args!(
                    "would overwrite the input {}; choose another output",
                    input.display()
                );
                return Err(Error::new(path, cause));
            }
        }
        let mut output =
            Self { path: path.into(), file: None, rename: None, unsynced: 0, syncing: None };
        if path != Path::new("-") {
            output.open(waiting).map_err(|cause| Error::writing(path, &cause))?;
        }
        Ok(output)
    }

    /// The file that writing to `path` would replace, however it is spelled or linked.
    pub fn destination(path: &Path) -> PathBuf {
        let in_folder = || {
            Some(Path::new(".").join(path.parent()?).canonicalize().ok()?.join(path.file_name()?))
        };
        path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.into())
    }

    fn open(&mut self, waiting: &dyn Fn()) -> io::Result<()> {
        let existing = fs::metadata(&self.path).ok();
        // A descriptor may stand for a file that the shell has opened to append to.
        let descriptors = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
        let is_descriptor = descriptors.iter().any(|known| self.path.starts_with(known));
        if is_descriptor || existing.as_ref().is_some_and(|found| !found.is_file()) {
            self.file = Some(BufWriter::new(File::options().append(true).open(&self.path)?));
            return Ok(());
        }
        let target = Self::destination(&self.path);
        let name = target.file_name().ok_or(ErrorKind::InvalidFilename)?;
        let mut partial = target.with_file_name(format!(".{}.partial", name.display()));
        let file = match claim(&partial, waiting)? {
            Some(file) => file,
            // With no locks to keep two runs apart, each has a file of its own.
            None => {
                partial.set_extension(format!("{}.partial", std::process::id()));
                File::create(&partial)?
            }
        };
        self.rename = Some((partial, target));
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        self.file = Some(BufWriter::with_capacity(BUFFERED_BYTES, file));
        Ok(())
    }

    /// The path that was asked for.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether tables go here as CSV: to standard output, and to a name that ends in `.csv`.
    pub fn takes_csv(&self) -> bool {
        self.file.is_none() || self.path.extension().is_some_and(|e| e.eq_ignore_ascii_case("csv"))
    }

    /// Whether nobody sees the bytes before the commit.
    pub(super) fn is_hidden(&self) -> bool {
        self.rename.is_some()
    }

    /// Has a thread wait for the disk, if enough has been written and none is waiting.
    fn start_syncing(&mut self) -> io::Result<()> {
        let is_due = self.is_hidden() && self.unsynced >= UNSYNCED_BYTES;
        if is_due && self.syncing.as_ref().is_none_or(JoinHandle::is_finished) {
            self.finish_syncing()?;
            // Where the system has no thread to spare, the commit does the waiting.
            let file = self.file.as_ref().expect("a hidden file").get_ref().try_clone()?;
            self.syncing = std::thread::Builder::new().spawn(move || file.sync_data()).ok();
            self.unsynced = 0;
        }
        Ok(())
    }

    /// The system reports a failed write once, so no thread's result may be dropped.
    fn finish_syncing(&mut self) -> io::Result<()> {
        self.syncing.take().map_or(Ok(()), |thread| thread.join().expect("syncing cannot panic"))
    }

    /// Puts the file in place.
    pub fn commit(mut self) -> Result<()> {
        self.reveal()
    }

    /// Puts the file in place, and leaves it open for more.
    pub(super) fn reveal(&mut self) -> Result<()> {
        let mut commit = || {
            self.flush()?;
            self.finish_syncing()?;
            if let (Some(file), Some((partial, target))) = (&self.file, &self.rename) {
                file.get_ref().sync_data()?;
                fs::rename(partial, target)?;
                // The new name outlasts a power cut only once its folder is on disk too. Not every
                // system can open or sync a folder.
                let _ = File::open(target.with_file_name(".")).and_then(|folder| folder.sync_all());
            }
            self.rename = None;
            Ok(())
        };
        commit().map_err(|cause| Error::writing(&self.path, &cause))
    }

    /// Writes `bytes` as the whole file.
    pub fn commit_with(mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.write_all(bytes.as_ref()).map_err(|cause| Error::writing(&self.path, &cause))?;
        self.commit()
    }
}

fn is_folder_of_text(path: &Path) -> bool {
    let is_text = |files: Vec<PathBuf>| !crate::read::is_parquet(&files[0]);
    path.is_dir() && crate::read::files(path).is_ok_and(is_text)
}

/// Creates and locks `partial`. One that is there already is a running writer's, whose lock we
/// wait for, or a killed one's, which we remove. `None` if the file system has no locks.
fn claim(partial: &Path, waiting: &dyn Fn()) -> io::Result<Option<File>> {
    loop {
        let (file, is_ours) = match File::create_new(partial) {
            Ok(file) => (file, true),
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            Err(error) if partial.is_symlink() => return Err(error),
            Err(_) => match File::options().write(true).open(partial) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                opened => (opened?, false),
            },
        };
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                waiting();
                file.lock()?;
            }
            Err(TryLockError::Error(_)) if is_ours => {
                return fs::remove_file(partial).map(|()| None);
            }
            Err(TryLockError::Error(_)) => return Ok(None),
        }
        if Handle::from_path(partial).ok() == Some(Handle::from_file(file.try_clone()?)?) {
            if is_ours {
                return Ok(Some(file));
            }
            fs::remove_file(partial)?;
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.start_syncing()?;
        match &mut self.file {
            Some(file) => file.write(bytes).inspect(|count| self.unsynced += count),
            None => io::stdout().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.as_mut().map_or_else(|| io::stdout().flush(), Write::flush)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if let Some((partial, _)) = &self.rename {
            // The next writer of this path removes the file if this fails.
            let _ = fs::remove_file(partial);
        }
    }
}
