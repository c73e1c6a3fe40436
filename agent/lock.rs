//! Shared state without `std`.

use crate::sys;
use alloc::boxed::Box;
use core::cell::UnsafeCell;
use core::ops::{Deref, DerefMut};
use core::sync::atomic::Ordering::{Acquire, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr};

/// A lock for short, rare work.
pub struct Lock<T> {
    held: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: `value` is reached only through the one `Guard`.
unsafe impl<T: Send> Sync for Lock<T> {}

pub struct Guard<'a, T>(&'a Lock<T>);

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self { held: AtomicBool::new(false), value: UnsafeCell::new(value) }
    }

    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        (!self.held.swap(true, Acquire)).then(|| Guard(self))
    }

    pub fn lock(&self) -> Guard<'_, T> {
        loop {
            match self.try_lock() {
                Some(guard) => return guard,
                None => sys::yield_core(),
            }
        }
    }

    /// Takes back a guard that was forgotten to keep the lock across a `fork`.
    ///
    /// # Safety
    /// This thread forgot the guard, and takes it back once.
    pub unsafe fn recall(&self) -> Guard<'_, T> {
        Guard(self)
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the guard is the only way to the value.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard is the only way to the value.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.0.held.store(false, Release);
    }
}

/// A value that is set at start-up and then only read.
pub struct Fixed<T>(AtomicPtr<T>);

impl<T: Sync> Fixed<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(core::ptr::null_mut()))
    }

    pub fn set(&self, value: T) {
        self.0.store(Box::into_raw(Box::new(value)), Release);
    }

    pub fn get(&self) -> Option<&T> {
        // SAFETY: the pointer is null or a box that is never freed.
        unsafe { self.0.load(Acquire).as_ref() }
    }
}
