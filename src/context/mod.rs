//! Finds the code that a task is about, without a model, and packs it for the prompt.
//!
//! One pass counts the task's words in every file. Only the leading files are parsed and cut into pieces. The
//! [`signals`] note evidence on both, and [`select`] fills the budget. Nothing is kept between runs.

mod basket;
mod bm25;
mod board;
mod catalog;
mod clues;
mod definitions;
mod evidence;
mod kind;
mod lines;
mod omissions;
mod outline;
mod pack;
mod places;
mod rank;
mod select;
mod signals;
mod terms;
#[cfg(test)]
mod tests;
mod wanted;
mod weights;
mod words;

pub use clues::asks_only_for_green;
pub use pack::{Pack, RankedFile, Snippet};

use self::basket::Basket;
use self::board::PieceId;
use self::weights::Level;
use crate::secrets::Masks;
use crate::text;
use crate::tools::{Project, ProjectPath, ToolError};

/// All that is known of a task. Any part may be empty.
#[derive(Debug, Clone, Copy, Default)]
pub struct Query<'a> {
    pub description: &'a str,
    /// The user's error message or stack trace.
    pub log: &'a str,
    pub test_output: &'a str,
    /// As their runners print them.
    pub failing_tests: &'a [String],
    /// Files and folders that are shown as far as the budget allows.
    pub files: &'a [ProjectPath],
    /// A model's words on the files or symbols that it missed. These come before all else.
    pub wanted: &'a str,
    /// In tokens, for all of [`Pack::render`].
    pub budget: usize,
}

pub fn gather(project: &Project, query: &Query, masks: &Masks) -> Result<Pack, ToolError> {
    Ok(select::select(&rank::rank(project, query)?, query, masks))
}

/// Whether a file is the project's own work or its test data, judged by its path: not vendored, built or a lock file.
pub fn is_hand_written(path: &ProjectPath) -> bool {
    kind::omission_by_path(path.as_str()).is_none() || path.as_str().ends_with(".snap")
}

/// All that a small model is shown.
#[derive(Debug, Clone)]
pub struct Focus {
    pub function: Snippet,
    pub test: Option<Snippet>,
}

/// The one function, not a test, that is most likely at fault and fits the budget, with the failing test's code.
pub fn focus(project: &Project, query: &Query, masks: &Masks) -> Result<Option<Focus>, ToolError> {
    let rank::Ranking { board, failing, given, .. } = rank::rank(project, query)?;
    let room = text::bytes_in(query.budget);
    let function_within = |id: PieceId, room: usize| {
        board.piece(id).function.clone().filter(|lines| board.open[&id.0].lines.slice(lines).len() <= room)
    };
    let mut suspects = board.chances(1.0, 1.0);
    suspects.sort_by_key(|((file, _), _)| !given.contains(file));
    let mut suspects = suspects.into_iter().map(|(id, _)| id).filter(|&id| !board.is_test(id));
    let Some(((file, piece), lines)) = suspects.find_map(|id| Some((id, function_within(id, room)?))) else {
        return Ok(None);
    };
    let mut basket = Basket::new(&board, masks, room);
    let why = board.open[&file].evidence[piece].why(Level::Piece).unwrap_or_default();
    let function = basket.snippet(file, lines, &why);
    let test =
        failing.iter().find_map(|&id| Some((id.0, function_within(id, room.saturating_sub(function.text.len()))?)));
    Ok(Some(Focus { test: test.map(|(file, lines)| basket.snippet(file, lines, "the failing test")), function }))
}
