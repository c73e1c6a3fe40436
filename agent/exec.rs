//! Watches programs start: reports those that will not be counted, and keeps the loader from complaining
//! about an agent that it can no longer read.
//!
//! All of this may run in a `vfork` child, so it allocates nothing and changes nothing of the parent's.

use crate::link::{self, Request};
use crate::lock::Fixed;
use crate::memory::MEMORY;
use crate::natively::natively;
use crate::shared::messages::request;
use crate::sys::{self, FileIdentity, Hidden, call, identity, strings, syscall, wrappers};
use crate::threads;
use core::ffi::{CStr, c_char, c_int};
use core::ops::Range;

type Strings = *const *const c_char;

const PRELOAD: &[u8] = b"LD_PRELOAD=";
const SESSION: &[u8] = b"OPCOST_SESSION=";

static EXECVE: Hidden = Hidden::new(c"execve");
static EXECVPE: Hidden = Hidden::new(c"execvpe");
static POSIX_SPAWN: Hidden = Hidden::new(c"posix_spawn");
static POSIX_SPAWNP: Hidden = Hidden::new(c"posix_spawnp");
static SYSTEM: Hidden = Hidden::new(c"system");
static POPEN: Hidden = Hidden::new(c"popen");
static EXIT: Hidden = Hidden::new(c"_exit");

/// The agent's own path, and the device and inode that it had.
static AGENT: Fixed<(&CStr, Option<FileIdentity>)> = Fixed::new();

pub fn prepare() {
    for function in [&EXECVE, &EXECVPE, &POSIX_SPAWN, &POSIX_SPAWNP, &EXIT] {
        function.address();
    }
    if let Some(own) = sys::image_of(prepare as *const () as usize) {
        AGENT.set((own.path, identity(own.path)));
    }
}

/// Where an environment names the agent.
struct Mention {
    /// The index of the variable.
    variable: usize,
    bytes: Range<usize>,
}

/// Tells the host if the program will not be counted. Returns where the environment names the agent, if the loader
/// would fail on it.
///
/// # Safety
/// The arguments are those of `execve`.
unsafe fn inspect(path: *const c_char, arguments: Strings, environment: Strings) -> Option<Mention> {
    const X_OK: usize = 1;
    let (session, (agent, known)) = (link::session()?, AGENT.get()?);
    // SAFETY: the caller's contract.
    let (variables, program) = (|| unsafe { strings(environment) }, unsafe { sys::text(path) }?);
    let name = agent.to_bytes();
    let mention =
        variables().enumerate().filter(|(_, entry)| entry.starts_with(PRELOAD)).find_map(|(index, entry)| {
            let start = entry.windows(name.len()).position(|window| window == name)?;
            Some(Mention { variable: index, bytes: start..start + name.len() })
        });
    let is_preloaded = mention.is_some();
    let unreadable = mention.filter(|_| identity(agent) != *known);
    let theirs = variables().find_map(|entry| entry.strip_prefix(SESSION));
    // SAFETY: `path` is a C string.
    let runs =
        || !program.contains(&b'/') || unsafe { syscall(call::ACCESS, [path as usize, X_OK]) }.is_some();
    if theirs.is_some_and(|theirs| theirs != session.variable) {
        Request::begin(request::NESTED);
    } else if (theirs.is_none() || !is_preloaded || unreadable.is_some()) && runs() {
        // SAFETY: the caller's contract.
        let mut words = [program].into_iter().chain(unsafe { strings(arguments) }.skip(1).take(8));
        Request::begin(request::ESCAPED)
            .map(|out| words.try_for_each(|word| out.send(word).and(out.send(&[0]))));
    }
    unreadable
}

/// Calls `start` with the environment that the program should get.
///
/// # Safety
/// The first three arguments are those of `execve`.
unsafe fn launch(
    path: *const c_char,
    arguments: Strings,
    environment: Strings,
    start: &dyn Fn(Strings) -> c_int,
) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        match natively(|| inspect(path, arguments, environment)) {
            Some(mention) => launch_without_agent(environment, mention, start),
            None => start(environment),
        }
    }
}

/// Apart from `launch` so that only this rare case needs the stack for a copy.
///
/// # Safety
/// `inspect` found the mention in `environment`.
#[inline(never)]
unsafe fn launch_without_agent(
    environment: Strings,
    Mention { variable: index, bytes }: Mention,
    start: &dyn Fn(Strings) -> c_int,
) -> c_int {
    let (mut copy, mut preload) = ([core::ptr::null::<c_char>(); 2048], [0u8; 4096]);
    // SAFETY: the caller's contract.
    for (position, entry) in unsafe { strings(environment) }.enumerate() {
        if position + 1 == copy.len() || position == index && entry.len() >= preload.len() {
            return start(environment);
        }
        copy[position] = entry.as_ptr().cast();
        if position == index {
            preload[..entry.len()].copy_from_slice(entry);
            preload[bytes.clone()].fill(b' ');
            copy[position] = preload.as_ptr().cast();
        }
    }
    start(copy.as_ptr())
}

/// # Safety
/// `real` has the signature of `execve`, and the other arguments suit it.
unsafe fn replace_process(
    real: &Hidden,
    path: *const c_char,
    arguments: Strings,
    environment: Strings,
) -> c_int {
    // A signal handler may get here while its own thread holds the lock.
    let note = |under_way| {
        natively(|| {
            MEMORY.try_lock().map(|mut memory| memory.as_mut().map(|memory| memory.note_exec(under_way)))
        })
    };
    threads::before_exit();
    note(true);
    // SAFETY: the caller's contract.
    let failure = unsafe {
        let real: extern "C" fn(*const c_char, Strings, Strings) -> c_int = sys::function(real.address());
        launch(path, arguments, environment, &|environment| real(path, arguments, environment))
    };
    note(false);
    failure
}

type Spawn = extern "C" fn(usize, *const c_char, usize, usize, Strings, Strings) -> c_int;

wrappers! {
    fn execve(path: *const c_char, arguments: Strings, environment: Strings) -> c_int {
        replace_process(&EXECVE, path, arguments, environment)
    }
    fn execv(path: *const c_char, arguments: Strings) -> c_int {
        replace_process(&EXECVE, path, arguments, sys::environ)
    }
    fn execvpe(path: *const c_char, arguments: Strings, environment: Strings) -> c_int {
        replace_process(&EXECVPE, path, arguments, environment)
    }
    fn execvp(path: *const c_char, arguments: Strings) -> c_int {
        replace_process(&EXECVPE, path, arguments, sys::environ)
    }
    fn posix_spawn(id: usize, path: *const c_char, actions: usize, options: usize, arguments: Strings, environment: Strings) -> c_int {
        let real: Spawn = sys::function(POSIX_SPAWN.address());
        launch(path, arguments, environment, &|environment| real(id, path, actions, options, arguments, environment))
    }
    fn posix_spawnp(id: usize, path: *const c_char, actions: usize, options: usize, arguments: Strings, environment: Strings) -> c_int {
        let real: Spawn = sys::function(POSIX_SPAWNP.address());
        launch(path, arguments, environment, &|environment| real(id, path, actions, options, arguments, environment))
    }
    fn system(command: *const c_char) -> c_int {
        before_shell(command);
        sys::function::<extern "C" fn(*const c_char) -> c_int>(SYSTEM.address())(command)
    }
    fn popen(command: *const c_char, mode: usize) -> usize {
        before_shell(command);
        sys::function::<extern "C" fn(*const c_char, usize) -> usize>(POPEN.address())(command, mode)
    }
    fn _exit(status: c_int) -> ! {
        threads::before_exit();
        sys::function::<extern "C" fn(c_int) -> !>(EXIT.address())(status)
    }
}

/// libc starts the shell with the process's own environment, so an unreadable agent is blanked there.
///
/// # Safety
/// `command` is null or a C string.
unsafe fn before_shell(command: *const c_char) {
    let arguments = [c"sh".as_ptr(), c"-c".as_ptr(), command, core::ptr::null()];
    // SAFETY: `environ` is a list of writable C strings, and the range is within the one at `variable`.
    unsafe {
        if let Some(Mention { variable, bytes }) =
            natively(|| inspect(c"/bin/sh".as_ptr(), arguments.as_ptr(), sys::environ))
        {
            (*sys::environ.add(variable)).cast_mut().add(bytes.start).write_bytes(b' ', bytes.len());
        }
    }
}
