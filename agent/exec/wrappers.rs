//! Every function of libc's that starts a program. They call each other directly, so each needs a wrapper.

use super::Strings;
use super::launch::launch;
use super::program::{AT_FDCWD, Program};
use super::shell;
use crate::memory::MEMORY;
use crate::natively::natively;
use crate::pthread;
use crate::sys::{self, Hidden, wrappers};
use crate::x86_64::entries::{with_caller, with_list};
use core::ffi::{c_char, c_int};

static EXECVE: Hidden = Hidden::new(c"execve");
static EXECVPE: Hidden = Hidden::new(c"execvpe");
static FEXECVE: Hidden = Hidden::new(c"fexecve");
static EXECVEAT: Hidden = Hidden::new(c"execveat");
static SYSTEM: Hidden = Hidden::new(c"system");
static POPEN: Hidden = Hidden::new(c"popen");
static EXIT: Hidden = Hidden::new(c"_exit");
static POSIX_SPAWN: Hidden = Hidden::new(c"posix_spawn");
static POSIX_SPAWNP: Hidden = Hidden::new(c"posix_spawnp");

/// Does now what a `vfork` child could not.
pub fn look_up_hidden() {
    for function in [&EXECVE, &EXECVPE, &FEXECVE, &EXECVEAT, &EXIT] {
        function.address();
    }
}

/// # Safety
/// As for [`launch`].
unsafe fn replace_process(
    program: Program,
    arguments: Strings,
    environment: Strings,
    start: &dyn Fn(Strings) -> c_int,
) -> c_int {
    // A signal handler may get here while its own thread holds the lock.
    let note = |under_way| {
        natively(|| {
            MEMORY.try_lock().map(|mut memory| memory.as_mut().map(|memory| memory.note_exec(under_way)))
        })
    };
    pthread::before_exit();
    note(true);
    // SAFETY: the caller's contract.
    let failure = unsafe { launch(program, arguments, environment, start) };
    note(false);
    failure
}

/// # Safety
/// `real` has the signature of `execve`, and the other arguments suit it.
unsafe fn execute(real: &Hidden, program: Program, arguments: Strings, environment: Strings) -> c_int {
    // SAFETY: the caller's contract.
    unsafe {
        let real: extern "C" fn(*const c_char, Strings, Strings) -> c_int = sys::function(real.address());
        replace_process(program, arguments, environment, &|environment| {
            real(program.name(), arguments, environment)
        })
    }
}

wrappers! {
    fn execve(path: *const c_char, arguments: Strings, environment: Strings) -> c_int {
        execute(&EXECVE, Program::At(AT_FDCWD, path), arguments, environment)
    }
    fn execv(path: *const c_char, arguments: Strings) -> c_int {
        by_path(path, arguments)
    }
    fn execvpe(name: *const c_char, arguments: Strings, environment: Strings) -> c_int {
        execute(&EXECVPE, Program::Sought(name), arguments, environment)
    }
    fn execvp(name: *const c_char, arguments: Strings) -> c_int {
        by_name(name, arguments)
    }
    fn fexecve(file: c_int, arguments: Strings, environment: Strings) -> c_int {
        let real: extern "C" fn(c_int, Strings, Strings) -> c_int = sys::function(FEXECVE.address());
        let start = |environment| real(file, arguments, environment);
        // It refuses a null environment, which the others take for an empty one.
        if environment.is_null() { start(environment) } else { replace_process(Program::At(file, c"".as_ptr()), arguments, environment, &start) }
    }
    fn execveat(folder: c_int, path: *const c_char, arguments: Strings, environment: Strings, flags: c_int) -> c_int {
        let start = |environment: Strings| match EXECVEAT.address() {
            // Before 2.34, a program can still find this wrapper by name.
            0 => sys::syscall_as_libc(sys::call::EXECVEAT, [folder as usize, path as usize, arguments as usize, environment as usize, flags as usize, 0]) as c_int,
            real => sys::function::<extern "C" fn(c_int, *const c_char, Strings, Strings, c_int) -> c_int>(real)(folder, path, arguments, environment, flags),
        };
        replace_process(Program::At(folder, path), arguments, environment, &start)
    }
    fn system(command: *const c_char) -> c_int {
        let real: extern "C" fn(*const c_char) -> c_int = sys::function(SYSTEM.address());
        shell::with_command(command, |command| real(command))
    }
    fn popen(command: *const c_char, mode: usize) -> usize {
        let real: extern "C" fn(*const c_char, usize) -> usize = sys::function(POPEN.address());
        shell::with_command(command, |command| real(command, mode))
    }
    fn _exit(status: c_int) -> ! {
        pthread::before_exit();
        sys::function::<extern "C" fn(c_int) -> !>(EXIT.address())(status)
    }
}

with_list!(execl => by_path, execlp => by_name, execle => with_environment_last);
with_caller!(posix_spawn => spawn::<false>, posix_spawnp => spawn::<true>);

/// # Safety
/// As for `execv`.
unsafe extern "C" fn by_path(path: *const c_char, arguments: Strings) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { execute(&EXECVE, Program::At(AT_FDCWD, path), arguments, sys::environ) }
}

/// # Safety
/// As for `execvp`.
unsafe extern "C" fn by_name(name: *const c_char, arguments: Strings) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { execute(&EXECVPE, Program::Sought(name), arguments, sys::environ) }
}

/// # Safety
/// As for `execv`, and an environment follows the end of the arguments.
unsafe extern "C" fn with_environment_last(path: *const c_char, arguments: Strings) -> c_int {
    // SAFETY: the caller's contract. libc does not take the first argument for the end, whatever it is.
    unsafe {
        let count = (1..).find(|&index| (*arguments.add(index)).is_null()).unwrap_or_default();
        execute(&EXECVE, Program::At(AT_FDCWD, path), arguments, (*arguments.add(count + 1)).cast())
    }
}

/// # Safety
/// As for `posix_spawn`.
unsafe extern "C" fn spawn<const SEARCHES: bool>(
    id: usize,
    name: *const c_char,
    actions: usize,
    options: usize,
    arguments: Strings,
    environment: Strings,
    caller: usize,
) -> c_int {
    let (hidden, program) = if SEARCHES {
        (&POSIX_SPAWNP, Program::Sought(name))
    } else {
        (&POSIX_SPAWN, Program::At(AT_FDCWD, name))
    };
    // The first version gives a file that is no program to the shell. A file that imports the second must name it.
    let wants_first =
        |image: sys::LoadedImage| image.has_name(hidden.name()) && !image.has_name(c"GLIBC_2.15");
    // SAFETY: the caller's contract, and both versions have this signature. The caller's code is in use.
    unsafe {
        let first = natively(|| {
            sys::image_of(caller).is_some_and(wants_first).then(|| hidden.version(c"GLIBC_2.2.5"))?
        });
        let real: extern "C" fn(usize, *const c_char, usize, usize, Strings, Strings) -> c_int =
            sys::function(first.unwrap_or_else(|| hidden.address()));
        launch(program, arguments, environment, &|environment| {
            real(id, name, actions, options, arguments, environment)
        })
    }
}
