//! The sections of the pystats report.
