//! Keeps more files than the limit on descriptors allows. The limit is on each table of descriptors, and a thread
//! can have a table of its own. A file in such a table is opened again through `/proc` each time that it is needed.

use super::{procfs, unix};
use rustix::process::{Resource, getrlimit};
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

/// Whether half of all descriptors were in use when this file was opened. The rest are for requests.
pub fn is_scarce(file: &File) -> bool {
    getrlimit(Resource::Nofile).current.is_some_and(|limit| file.as_raw_fd() as u64 >= limit / 2)
}

enum Order {
    /// Open this file, and reply with its path in the new table.
    Keep(PathBuf, Sender<PathBuf>),
    Release(PathBuf),
}

/// Each shelf is a thread, which ends once nothing can reach it.
#[derive(Default)]
pub struct Shelves(Vec<Sender<Order>>);

pub enum Kept {
    AtHand(Arc<File>),
    Shelved(Shelved),
}

/// A file on a shelf.
pub struct Shelved {
    path: PathBuf,
    shelf: Sender<Order>,
}

impl Shelves {
    /// Keeps it at hand while descriptors are plenty.
    pub fn keep(&mut self, file: &Arc<File>) -> Kept {
        is_scarce(file)
            .then(|| self.put(file))
            .flatten()
            .map_or_else(|| Kept::AtHand(file.clone()), Kept::Shelved)
    }

    /// `None` if the system allows no further shelf.
    fn put(&mut self, file: &File) -> Option<Shelved> {
        let put_on = |shelf: &Sender<Order>| {
            let (reply, replies) = channel();
            shelf.send(Order::Keep(descriptor_path(&procfs::own_folder(), file), reply)).ok()?;
            Some(Shelved { path: replies.recv().ok()?, shelf: shelf.clone() })
        };
        self.0.iter().rev().find_map(put_on).or_else(|| {
            let (shelf, orders) = channel();
            std::thread::Builder::new().spawn(|| unix::with_own_descriptors(|| serve(orders))).ok()?;
            put_on(&shelf).inspect(|_| self.0.push(shelf))
        })
    }
}

impl Kept {
    pub fn open(&self) -> io::Result<Arc<File>> {
        match self {
            Self::AtHand(file) => Ok(file.clone()),
            Self::Shelved(shelved) => File::open(&shelved.path).map(Arc::new),
        }
    }
}

impl Drop for Shelved {
    fn drop(&mut self) {
        let _ = self.shelf.send(Order::Release(std::mem::take(&mut self.path)));
    }
}

fn descriptor_path(folder: &Path, file: &File) -> PathBuf {
    folder.join(format!("fd/{}", file.as_raw_fd()))
}

fn serve(orders: Receiver<Order>) {
    let Ok(folder) = Path::new("/proc/thread-self").canonicalize() else { return };
    let mut files = HashMap::new();
    for order in orders {
        match order {
            Order::Keep(source, reply) => {
                let Ok(file) = File::open(source) else { continue };
                let path = descriptor_path(&folder, &file);
                files.insert(path.clone(), file);
                let _ = reply.send(path);
            }
            Order::Release(path) => drop(files.remove(&path)),
        }
    }
}
