//! As much of Markdown as the manual's tests need.

use std::fs;
use std::path::PathBuf;

use flott_tests::cli::repository;

pub(super) struct Page {
    pub(super) path: PathBuf,
    text: String,
}

impl Page {
    /// The README and all of `docs/`.
    pub(super) fn all() -> Vec<Self> {
        let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
        let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
        pages.chain([repository().join("README.md")]).map(Self::read).collect()
    }

    pub(super) fn named(name: &str) -> Self {
        Self::read(repository().join("docs").join(name))
    }

    pub(super) fn read(path: PathBuf) -> Self {
        Self { text: fs::read_to_string(&path).unwrap(), path }
    }

    /// Each fenced block, after what its opening fence says.
    pub(super) fn blocks(&self) -> impl Iterator<Item = (&str, &str)> {
        self.text.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
    }

    pub(super) fn blocks_of(&self, language: &str) -> Vec<&str> {
        self.blocks().filter(|(own, _)| *own == language).map(|(_, block)| block).collect()
    }

    /// Where its links lead.
    pub(super) fn links(&self) -> impl Iterator<Item = &str> {
        let outside_code = self.prose().flat_map(|line| line.split('`').step_by(2));
        outside_code
            .flat_map(|text| text.split("](").skip(1))
            .filter_map(|rest| Some(rest.split_once(')')?.0))
    }

    /// Whether GitHub gives one of its headings this anchor.
    pub(super) fn has_anchor(&self, anchor: &str) -> bool {
        let headings = self.prose().filter(|line| line.starts_with('#'));
        headings.map(|line| line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-")).any(
            |heading| {
                heading.replace(|char: char| !char.is_alphanumeric() && !"-_".contains(char), "") == anchor
            },
        )
    }

    fn prose(&self) -> impl Iterator<Item = &str> {
        self.text.split("\n```").step_by(2).flat_map(str::lines)
    }
}
