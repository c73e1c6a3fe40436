//! What is measured, and the figures of one fact.

macro_rules! metrics {
    ($($(#[$meaning:meta])* $metric:ident = $name:literal,)*) => {
        /// Something that is measured, and adds up.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Metric { $($(#[$meaning])* $metric,)* }

        impl Metric {
            /// Every metric.
            pub const ALL: &[Self] = &[$(Self::$metric),*];

            /// Its name in files.
            pub fn name(self) -> &'static str {
                match self { $(Self::$metric => $name,)* }
            }
        }
    };
}

// Files know a metric by its place here, so a new one goes last.
metrics! {
    /// Executions.
    Count = "count",
    /// Executions in which a guard failed. For a step of a trace, those are its exits.
    Misses = "misses",
    /// Machine instructions in an op's own code, or of a fact that has no op.
    OwnInstructions = "own_instructions",
    /// Machine instructions in the functions that an op called.
    CalledInstructions = "called_instructions",
    /// System calls.
    Syscalls = "syscalls",
    /// How many samples `Ns` rests on.
    Samples = "samples",
    /// CPU time, estimated by sampling.
    Ns = "ns",
    /// Bytes of machine code over all executions, where the size differs by site.
    Bytes = "bytes",
    /// The runtime's own unit costs, over all executions.
    OwnCost = "own_cost",
    /// Bytes of the assembly routines called, over all executions. They are not in `Bytes`.
    RoutineBytes = "routine_bytes",
    /// Traces that the JIT compiled.
    TracesCompiled = "traces_compiled",
    /// Bytes of machine code in those traces.
    JitCodeBytes = "jit_code_bytes",
    /// CPU time in the garbage collector, by the runtime's own clock.
    GcNs = "gc_ns",
}

/// A set of metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Metrics(pub(super) u64);

impl Metrics {
    /// Whether `metric` is in the set.
    pub fn has(self, metric: Metric) -> bool {
        self.0 >> metric as u32 & 1 == 1
    }

    /// The set with `metric` in it, or out of it.
    #[must_use]
    pub fn setting(self, metric: Metric, is_in: bool) -> Self {
        Self(self.0 & !(1 << metric as u32) | u64::from(is_in) << metric as u32)
    }

    /// The metrics in the set.
    pub fn iter(self) -> impl Iterator<Item = Metric> {
        let mut left = self.0;
        std::iter::from_fn(move || {
            let metric = Metric::ALL.get(left.trailing_zeros() as usize)?;
            left &= left - 1;
            Some(*metric)
        })
    }
}

impl std::ops::BitOrAssign for Metrics {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl std::ops::BitAnd for Metrics {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl FromIterator<Metric> for Metrics {
    fn from_iter<I: IntoIterator<Item = Metric>>(metrics: I) -> Self {
        Self(metrics.into_iter().fold(0, |set, metric| set | 1 << metric as u32))
    }
}

/// A figure for each of some metrics. One that it lacks was not recorded, which is not the same as 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    metrics: Metrics,
    figures: [u64; Metric::ALL.len()],
}

impl Tally {
    /// `count` executions.
    pub fn count(count: u64) -> Self {
        Self::default().with(Metric::Count, count)
    }

    /// This, with `figure` for `metric` unless it is `None`.
    #[must_use]
    pub fn with(mut self, metric: Metric, figure: impl Into<Option<u64>>) -> Self {
        figure.into().into_iter().for_each(|figure| self.set(metric, figure));
        self
    }

    /// Gives `metric` a figure.
    pub fn set(&mut self, metric: Metric, figure: u64) {
        self.metrics.0 |= 1 << metric as u32;
        self.figures[metric as usize] = figure;
    }

    /// The figure for `metric`, if it was recorded.
    pub fn get(&self, metric: Metric) -> Option<u64> {
        self.metrics.has(metric).then(|| self[metric])
    }

    /// The metrics that it has.
    pub fn metrics(&self) -> Metrics {
        self.metrics
    }

    /// The sum, with the metrics of either, unless it overflows.
    pub fn plus(mut self, other: &Self) -> Option<Self> {
        for metric in other.metrics.iter() {
            self.set(metric, self[metric].checked_add(other[metric])?);
        }
        Some(self)
    }

    /// What was added between `earlier` and this later reading of the same counters.
    #[must_use]
    pub fn since(mut self, earlier: &Self) -> Self {
        self.metrics.iter().for_each(|metric| self.set(metric, self[metric].saturating_sub(earlier[metric])));
        self
    }

    /// 0 for each of `metrics` that this release knows.
    pub(super) fn zeros(metrics: Metrics) -> Self {
        Self { metrics: metrics & Metrics((1 << Metric::ALL.len()) - 1), ..Self::default() }
    }

    pub(super) fn only(&self, kept: Metrics) -> Self {
        let metrics = (self.metrics & kept).iter();
        metrics.fold(Self::default(), |tally, metric| tally.with(metric, self[metric]))
    }
}

/// The figure for a metric, or 0 if it was not recorded.
impl std::ops::Index<Metric> for Tally {
    type Output = u64;

    fn index(&self, metric: Metric) -> &u64 {
        &self.figures[metric as usize]
    }
}
