//! The one shape of every error and warning: what is wrong, where, and what to do.

use crate::base::list::distinct;
use std::fmt;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// A line of a recipe.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Place {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub text: String,
}

/// What a caller may need to know of a failure, without reading its message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    #[default]
    Other,
    /// A server failed or stayed silent. Another try may work, and nothing is known of what the server has.
    Unreachable,
    /// A server answered 403, which object stores also say of a page that is not there.
    Forbidden,
    /// A server refused the request in any other way, such as for a wrong login.
    Refused,
    /// A download does not have the hash that was promised.
    WrongHash,
    /// Every server that was asked has answered, and none has what was asked for.
    NotFound,
    /// The name or the tag is taken on the server.
    Taken,
    /// An installer refuses a package because of its platform tag.
    UnsupportedPlatform,
    /// A newer release of this program wrote the file.
    NewerFormat,
}

impl Kind {
    /// Whether a server left the question open, so that "it is not there" would be a guess.
    pub fn is_unanswered(self) -> bool {
        matches!(self, Kind::Unreachable | Kind::Forbidden | Kind::Refused)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Parts {
    pub message: String,
    pub details: Vec<String>,
    pub help: Option<String>,
    pub place: Option<Place>,
    #[serde(skip)]
    pub kind: Kind,
    /// The call or the recipe is wrong, which is exit status 2.
    #[serde(skip)]
    pub usage: bool,
    /// Other errors that the same run found.
    #[serde(skip)]
    pub more: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Problem(Box<Parts>);

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Parts {
            message: message.into(),
            ..Parts::default()
        }))
    }

    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.0
            .details
            .extend(detail.into().lines().map(String::from));
        self
    }

    pub fn details(self, details: impl IntoIterator<Item = String>) -> Self {
        details.into_iter().fold(self, Self::detail)
    }

    pub fn of_kind(mut self, kind: Kind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Takes over what another program said, and the kind of its failure.
    pub fn because(self, failure: &Problem) -> Self {
        let mut problem = self.details(failure.details.clone()).of_kind(failure.kind);
        problem.0.help = problem.0.help.or(failure.help.clone());
        problem
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Blames a line of the recipe, unless one is blamed already.
    pub fn at(self, place: Place) -> Self {
        self.near(place).usage()
    }

    /// Points at a line of the recipe without calling the recipe wrong.
    pub fn near(mut self, place: Place) -> Self {
        self.0.place.get_or_insert(place);
        self
    }

    pub fn usage(mut self) -> Self {
        self.0.usage = true;
        self
    }

    /// Says what the problem belongs to, ahead of its message.
    pub fn within(mut self, subject: impl fmt::Display) -> Self {
        let subject = subject.to_string();
        self.0.message = format!("{subject}: {}", self.0.message);
        self.0.more = self
            .0
            .more
            .into_iter()
            .map(|problem| problem.within(&subject))
            .collect();
        self
    }

    /// This problem and those that travel with it.
    pub fn flatten(mut self) -> Vec<Problem> {
        let more = std::mem::take(&mut self.0.more);
        std::iter::once(self)
            .chain(more.into_iter().flat_map(Self::flatten))
            .collect()
    }

    /// Fails with all the problems at once, if there is any.
    pub fn all(problems: impl IntoIterator<Item = Problem>) -> Result<()> {
        let mut problems = distinct(problems.into_iter().flat_map(Self::flatten)).into_iter();
        let Some(mut first) = problems.next() else {
            return Ok(());
        };
        first.0.more.extend(problems);
        Err(first)
    }
}

impl std::ops::Deref for Problem {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(place) = &self.place {
            write!(
                f,
                "\n  --> {}:{}:{}\n  {} | {}",
                place.file, place.line, place.column, place.line, place.text
            )?;
        }
        for detail in &self.details {
            write!(f, "\n  {detail}")?;
        }
        self.help
            .iter()
            .try_for_each(|help| write!(f, "\n  help: {help}"))
    }
}

impl std::error::Error for Problem {}

impl From<std::io::Error> for Problem {
    fn from(error: std::io::Error) -> Self {
        match error.downcast::<Problem>() {
            Ok(problem) => problem,
            Err(error) if error.kind() == std::io::ErrorKind::StorageFull => {
                Self::new(error.to_string())
                    .help("free some disk space, or point --out and L4TRELEASE_CACHE elsewhere")
            }
            Err(error) => Self::new(error.to_string()),
        }
    }
}

impl From<Problem> for std::io::Error {
    fn from(problem: Problem) -> Self {
        Self::other(problem)
    }
}

macro_rules! from_foreign {
    ($($error:ty),*) => {$(
        impl From<$error> for Problem {
            fn from(error: $error) -> Self {
                Self::new(error.to_string())
            }
        }
    )*};
}
from_foreign!(
    serde_json::Error,
    zip::result::ZipError,
    object::Error,
    url::ParseError
);

macro_rules! problem {
    ($($format:tt)*) => { $crate::base::error::Problem::new(format!($($format)*)) };
}

/// Returns an error: `bail!("what {x}")`, or `bail!("what"; "help {y}")`.
macro_rules! bail {
    ($message:literal $(, $arg:expr)* ; $($help:tt)+) => {
        return Err(problem!($message $(, $arg)*).help(format!($($help)+)))
    };
    ($($format:tt)*) => { return Err(problem!($($format)*)) };
}

pub trait Within<T> {
    fn within(self, subject: impl fmt::Display) -> Result<T>;
}

impl<T, E: Into<Problem>> Within<T> for Result<T, E> {
    fn within(self, subject: impl fmt::Display) -> Result<T> {
        self.map_err(|error| error.into().within(subject))
    }
}
