//! Cost models, classes, ranking and comparing: pure functions that know no VM.
