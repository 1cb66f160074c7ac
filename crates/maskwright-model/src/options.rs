//! Settings for loading a model.

use std::sync::Arc;

use maskwright::Limits;

/// How a model's matrices are held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// Every weight exactly.
    F32,
    /// Eight bits for each weight, and 16 for each of its inputs, with a scale for each 32:
    /// smaller, faster and less exact.
    Q8,
}

/// How far the download of one file has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Download<'a> {
    /// The file's name in its repository.
    pub file: &'a str,
    /// The bytes received so far.
    pub received: u64,
    /// The file's size.
    pub total: u64,
}

pub(crate) type DownloadListener = Arc<dyn Fn(Download<'_>) + Send + Sync>;

/// Settings for [`Model::load`](crate::Model::load).
#[derive(Clone, Default)]
pub struct ModelOptions {
    pub(crate) precision: Option<Precision>,
    pub(crate) limits: Limits,
    pub(crate) on_download: Option<DownloadListener>,
}

impl ModelOptions {
    /// Converts the weights. By default they keep the precision of their file.
    #[must_use]
    pub fn precision(mut self, precision: Precision) -> Self {
        self.precision = Some(precision);
        self
    }

    /// Sets the limits of the model's vocabulary, such as the size of its cache.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Calls `listener` as files arrive from the hub.
    #[must_use]
    pub fn on_download(mut self, listener: impl Fn(Download<'_>) + Send + Sync + 'static) -> Self {
        self.on_download = Some(Arc::new(listener));
        self
    }
}
