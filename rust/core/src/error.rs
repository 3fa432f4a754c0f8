//! One error type, which gains its file, record and feature as it travels up.

use std::any::Any;
use std::sync::Arc;
use std::{fmt, io};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. All but the last three are named after TensorFlow's errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    AlreadyExists,
    Cancelled,
    /// A checksum failed, a file is cut short, or it is not a TFRecord file.
    DataLoss,
    FailedPrecondition,
    /// A panic in a worker.
    Internal,
    /// A record does not fit its spec.
    InvalidArgument,
    NotFound,
    OutOfRange,
    PermissionDenied,
    /// A limit was passed, or memory or the disk ran out.
    ResourceExhausted,
    Unknown,
    /// An index lies outside its array.
    InvalidIndex,
    /// The host's own code failed; [`Details::cause`] holds its error.
    Foreign,
    /// The host broke off a wait. Unlike after any other error, the call may be made again.
    Interrupted,
}

#[derive(Clone, Debug)]
pub struct Details {
    pub kind: ErrorKind,
    pub reason: String,
    pub path: Option<String>,
    /// The record's number in its file, from 0.
    pub record: Option<u64>,
    /// Where the record's header starts, in uncompressed bytes.
    pub offset: Option<u64>,
    pub feature: Option<String>,
    pub os_code: Option<i32>,
    pub cause: Option<Arc<dyn Any + Send + Sync>>,
}

/// Boxed, so that a `Result` on a hot path stays small.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        let (path, record, offset, feature, os_code, cause) = Default::default();
        Self(Box::new(Details { kind, reason, path, record, offset, feature, os_code, cause }))
    }

    pub fn data_loss(reason: impl Into<String>) -> Self {
        Self::new(ErrorKind::DataLoss, reason)
    }

    pub fn invalid(reason: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, reason)
    }

    pub fn exhausted(reason: impl Into<String>) -> Self {
        Self::new(ErrorKind::ResourceExhausted, reason)
    }

    pub fn precondition(reason: impl Into<String>) -> Self {
        Self::new(ErrorKind::FailedPrecondition, reason)
    }

    /// The host has waited for one turn, and will call again.
    pub fn end_of_turn() -> Self {
        Self::new(ErrorKind::Interrupted, "")
    }

    pub fn is_end_of_turn(&self) -> bool {
        self.kind == ErrorKind::Interrupted && self.cause.is_none()
    }

    pub fn caused_by(mut self, cause: impl Any + Send + Sync) -> Self {
        self.0.cause = Some(Arc::new(cause));
        self
    }

    pub fn with_advice(mut self, advice: &str) -> Self {
        self.0.reason = format!("{}; {advice}", self.reason);
        self
    }

    pub fn in_file(mut self, path: &str) -> Self {
        self.0.path.get_or_insert_with(|| path.to_owned());
        self
    }

    pub fn at_record(mut self, record: u64) -> Self {
        self.0.record = Some(record);
        self
    }

    pub fn at_offset(mut self, offset: u64) -> Self {
        self.0.offset = Some(offset);
        self
    }

    pub fn in_feature(mut self, key: &[u8]) -> Self {
        self.0.feature.get_or_insert_with(|| String::from_utf8_lossy(key).into_owned());
        self
    }
}

impl std::ops::Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl Details {
    /// As much as is known of where it happened.
    pub fn place(&self) -> String {
        let parts = [
            self.path.as_deref().map(printable),
            self.record.map(|record| format!("record {record}")),
            self.offset.map(|offset| format!("offset {offset}")),
            self.feature.as_deref().map(|key| format!("feature '{}'", printable(key))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.place();
        if place.is_empty() { f.write_str(&self.reason) } else { write!(f, "{place}: {}", self.reason) }
    }
}

impl std::error::Error for Error {}

/// Escapes control characters, so that a name from a file cannot steer a terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// An [`Error`] that crossed a `Read` or `Write` comes back as it was.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind as Io;
        let error = match error.downcast::<Error>() {
            Ok(ours) => return ours,
            Err(error) => error,
        };
        let kind = match error.kind() {
            Io::NotFound | Io::NotADirectory => ErrorKind::NotFound,
            Io::PermissionDenied | Io::ReadOnlyFilesystem => ErrorKind::PermissionDenied,
            Io::AlreadyExists => ErrorKind::AlreadyExists,
            Io::IsADirectory => ErrorKind::FailedPrecondition,
            Io::StorageFull | Io::QuotaExceeded | Io::FileTooLarge | Io::OutOfMemory => ErrorKind::ResourceExhausted,
            _ => ErrorKind::Unknown,
        };
        let mut ours = Self::new(kind, error.to_string());
        ours.0.os_code = error.raw_os_error();
        ours
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        io::Error::other(error)
    }
}

impl From<tfrio_image::Error> for Error {
    fn from(error: tfrio_image::Error) -> Self {
        if error.is_limit() { Self::exhausted(error.to_string()) } else { Self::invalid(error.to_string()) }
    }
}
