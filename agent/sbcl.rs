//! Gets opcost's Lisp into an SBCL process before the program's own.

/// If the process is an SBCL, asks the host for a plan and puts it in force.
pub fn attach() -> Option<()> {
    None
}
