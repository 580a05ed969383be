//! Where a command reads or writes.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fmt, fs};

use flott_runtime::{Error, Result};

/// A source or sink as the command line names it. `Display` and `Debug` leave out what may be secret.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Endpoint {
    /// A file, a folder, a pipe, or `-`.
    Path(PathBuf),
    #[cfg(feature = "kafka")]
    Kafka(String),
    #[cfg(feature = "mysql")]
    MySql(String),
    #[cfg(feature = "redis")]
    Redis(String),
    /// A URL of any other scheme. Refusing it at once would have clap print it, password and all.
    Unknown(String),
}

impl Endpoint {
    pub(crate) fn path(&self) -> Option<&Path> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }

    /// Whether this is standard input or output.
    pub(crate) fn is_standard(&self) -> bool {
        self.path() == Some(Path::new("-"))
    }

    pub(crate) fn is_database(&self) -> bool {
        self.url().is_some_and(|url| url.starts_with("mysql:"))
    }

    /// The full path of a file or folder, however it is spelt. It need not exist yet.
    pub(crate) fn location(&self) -> Option<PathBuf> {
        let path = std::path::absolute(self.path().filter(|_| !self.is_standard())?).ok()?;
        let (existing, real) = path.ancestors().find_map(|it| Some((it, fs::canonicalize(it).ok()?)))?;
        // Anything may be written to a device such as /dev/null.
        (real.is_file() || real.is_dir()).then(|| real.join(path.strip_prefix(existing).unwrap_or(&path)))
    }

    /// The error for an endpoint that `option` cannot use.
    pub(crate) fn unfit_for(&self, option: &str) -> Error {
        let feature = match self {
            Self::Unknown(url) => ["kafka", "mysql", "redis"].into_iter().find(|name| url.starts_with(name)),
            _ => None,
        };
        let cure = match feature {
            Some(feature) => &format!("this build lacks the cargo feature `{feature}`"),
            None => "`flott help` of the command lists what it takes",
        };
        Error::settings(format!("{option} cannot use {self}; {cure}"))
    }

    fn url(&self) -> Option<&str> {
        match self {
            Self::Path(_) => None,
            #[cfg(feature = "kafka")]
            Self::Kafka(url) => Some(url),
            #[cfg(feature = "mysql")]
            Self::MySql(url) => Some(url),
            #[cfg(feature = "redis")]
            Self::Redis(url) => Some(url),
            Self::Unknown(url) => Some(url),
        }
    }
}

impl FromStr for Endpoint {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.split_once("://").filter(|(scheme, _)| !scheme.contains(':')) {
            // A mistyped URL, whose password must not be quoted as a missing file's name.
            None if text.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'))
                && !Path::new(text).exists() =>
            {
                Self::Unknown(format!("…://{text}"))
            }
            None => Self::Path(text.into()),
            Some(("file", path)) => Self::Path(path.into()),
            #[cfg(feature = "kafka")]
            Some(("kafka", _)) => Self::Kafka(text.to_owned()),
            #[cfg(feature = "mysql")]
            Some(("mysql", _)) => Self::MySql(text.to_owned()),
            #[cfg(feature = "redis")]
            Some(("redis" | "rediss", _)) => Self::Redis(text.to_owned()),
            Some(_) => Self::Unknown(text.to_owned()),
        })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((scheme, rest)) = self.url().and_then(|url| url.split_once("://")) else {
            return self.path().into_iter().try_for_each(|path| path.display().fmt(f));
        };
        // Either `@` or `?` may be part of a password, so the place is shown only where they leave no doubt.
        let public = rest.split('?').next().filter(|public| !rest[public.len()..].contains('@'));
        write!(f, "{scheme}://{}", public.and_then(|public| public.rsplit('@').next()).unwrap_or("…"))
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn no_secret_is_shown() {
        for (text, shown) in [
            ("mysql://app:hunter2@db/shop/rules?poll=1s", "mysql://db/shop/rules"),
            ("mysql://app:hun@ter2@db/shop/rules", "mysql://db/shop/rules"),
            ("postgres://app:hunter?2@db/shop", "postgres://…"),
            ("kafka://broker/orders?sasl.password=hunter2", "kafka://broker/orders"),
            ("kafka://broker/orders?sasl.password=a@hunter2", "kafka://…"),
            ("mysql:/app:hunter2@db/shop/rules", "…://db/shop/rules"),
            ("file:///var/orders.csv", "/var/orders.csv"),
        ] {
            assert_eq!(format!("{:?}", text.parse::<Endpoint>().unwrap()), shown);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn no_url_shows_its_password(scheme in "(mysql|redis|kafka|x):/{1,2}", around in prop::array::uniform2("[a:/?#@é]{0,4}")) {
            let url = format!("{scheme}app:{}@db/shop", around.join("hunter2"));
            let shown = url.parse::<Endpoint>().unwrap().to_string();
            prop_assert!(!shown.contains("hunter2"), "{}", shown);
        }
    }
}
