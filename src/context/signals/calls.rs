//! Follows the names that code uses to their definitions: what a failing test exercises, and what other code calls.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::context::board::{self, Board, PieceId, Source};
use crate::context::catalog::FileId;
use crate::context::evidence::Signal;
use crate::context::kind::Kind;
use crate::context::outline::Role;
use crate::context::words;

/// How many pieces are followed at each step.
const WIDTH: usize = 40;
/// A name that more files than this define is too common to follow.
const MOST_DEFINERS: usize = 200;

/// A name that a piece uses, with a file that may define it.
struct Link {
    from: PieceId,
    name: String,
    file: FileId,
    amount: f32,
}

pub struct Spread {
    pub steps: u8,
    /// How many bytes of further files may be opened at each step.
    pub allowance: usize,
    /// The signal to note on code that is a given number of steps away.
    pub signal: fn(u8) -> Signal,
}

/// Notes a signal on what `seeds` use, on what that uses, and so on. Only the strongest path to a piece counts.
/// Returns every piece that was reached, with a confidence from 0 to 1.
pub fn spread(board: &mut Board, seeds: Vec<(PieceId, f32)>, spread: Spread) -> Vec<(PieceId, f32)> {
    let Spread { steps, allowance, signal } = spread;
    let (mut front, mut followed) = (seeds, FxHashSet::default());
    let (mut of_pieces, mut of_files) = (FxHashMap::default(), FxHashMap::default());
    for step in 1..=steps {
        front = board::best_first(front).into_iter().filter(|(id, _)| !followed.contains(id)).take(WIDTH).collect();
        followed.extend(front.iter().map(|(id, _)| *id));
        let links: Vec<_> = front.par_iter().flat_map_iter(|&(from, amount)| links(board, from, amount)).collect();

        let between_files = links.iter().filter(|link| link.file != link.from.0 || board.is_test(link.from));
        let files = gains(between_files.map(|link| (link.file, link.amount, link.from)), &mut of_files);
        let worth_opening = board::best_first(files.iter().map(|&(file, amount, _)| (file, amount)));
        board.open(worth_opening.into_iter().filter(|(_, amount)| *amount > 0.1).map(|(file, _)| file), allowance);
        for (file, amount, from) in files {
            let subject = board.label(from).to_owned();
            board.evidence[file].add(signal(step), amount, &subject);
        }

        for (piece, amount, from) in gains(arrivals(board, &links).into_iter(), &mut of_pieces) {
            let subject = board.label(from).to_owned();
            board.note(piece, signal(step), amount, &subject);
        }
        front = of_pieces.iter().map(|(&piece, &amount)| (piece, amount)).collect();
    }
    board::best_first(front)
}

/// The open pieces that one piece uses directly, each with a confidence from 0 to 1.
pub fn used_by(board: &Board, user: PieceId) -> Vec<(PieceId, f32)> {
    let arrivals = arrivals(board, &links(board, user, 1.0));
    board::best_first(
        gains(arrivals.into_iter(), &mut FxHashMap::default()).into_iter().map(|(id, amount, _)| (id, amount)),
    )
}

fn arrivals(board: &Board, links: &[Link]) -> Vec<(PieceId, f32, PieceId)> {
    let arrivals = links.iter().flat_map(|link| {
        targets(board, link).into_iter().map(|(piece, share)| ((link.file, piece), link.amount * share, link.from))
    });
    arrivals.collect()
}

/// For each place that links arrive at: how far its score now exceeds the one in `held`, and its strongest source.
fn gains<K: Ord + Copy + std::hash::Hash>(
    arrivals: impl Iterator<Item = (K, f32, PieceId)>,
    held: &mut FxHashMap<K, f32>,
) -> Vec<(K, f32, PieceId)> {
    let mut totals = BTreeMap::new();
    for (place, amount, from) in arrivals {
        let (total, largest, origin) = totals.entry(place).or_insert((0.0, 0.0, from));
        *total += amount * (1.0 - *total);
        if amount > *largest {
            (*largest, *origin) = (amount, from);
        }
    }
    let gains = totals.into_iter().filter_map(|(place, (total, _, from))| {
        let held = held.entry(place).or_default();
        (total > *held).then(|| (place, total - std::mem::replace(held, total), from))
    });
    gains.collect()
}

fn links(board: &Board, from: PieceId, amount: f32) -> Vec<Link> {
    let (source, here, amount) = (&board.open[&from.0], &board.catalog.files[from.0], amount.min(1.0));
    let imported = imported_words(source);
    let top_level = source.pieces.iter().filter(|piece| piece.heading.is_none());
    let top_level: FxHashSet<_> =
        top_level.flat_map(|piece| piece.aliases.iter().chain([&piece.name])).map(String::as_str).collect();
    let mut used = BTreeMap::<&str, (f32, BTreeSet<&str>)>::new();
    // A class's heading names its bases.
    let code = source.headings(from.1).take(1).chain([from.1]).flat_map(|piece| source.code(piece));
    let is_own = |name| name == board.piece(from).name || Some(name) == source.owner(from.1);
    for mention in code.flat_map(words::mentions).filter(|mention| mention.owner.is_some() || !is_own(mention.name)) {
        let (strength, owners) = used.entry(mention.name).or_default();
        let is_reference =
            mention.is_code || imported.contains(mention.name) || mention.name.starts_with(char::is_uppercase);
        let is_local = || top_level.contains(mention.name);
        *strength = strength.max(if is_reference {
            0.95
        } else if is_local() {
            0.6
        } else {
            0.15
        });
        owners.extend(mention.owner);
    }
    let mut links = Vec::new();
    for (&name, (strength, owners)) in &used {
        let with_owner: FxHashSet<_> =
            owners.iter().flat_map(|owner| board.definitions.files(owner).take(MOST_DEFINERS)).collect();
        let nearness = |id: FileId| {
            let file = &board.catalog.files[id];
            match file.kind {
                _ if id == from.0 => 15.0,
                Kind::Test if !board.is_test(from) => 0.0,
                Kind::Test if imported.contains(file.module_name()) || file.module_name() == "conftest" => 6.0,
                Kind::Test => 0.02,
                _ if owners.contains(file.module_name()) || with_owner.contains(&id) => 20.0,
                _ if imported.contains(file.module_name()) => 6.0,
                _ if file.folder() == here.folder() || board.is_test(from) => 2.0,
                _ => 1.0,
            }
        };
        let modules = board.catalog.with_module_name(name).filter(|_| imported.contains(name));
        let modules = modules.filter(|&id| board.catalog.files[id].kind == Kind::Source);
        let files: BTreeSet<_> = board.definitions.files(name).take(MOST_DEFINERS).chain(modules).collect();
        let files: Vec<_> = files.into_iter().map(|file| (file, nearness(file))).collect();
        // `get` or `append` is as likely to be the language's own.
        let outside = if words::parts(name).nth(1).is_some() || imported.contains(name) { 0.1 } else { 1.0 };
        let total = files.iter().map(|(_, nearness)| nearness).sum::<f32>() + outside;
        let shares = files.into_iter().map(|(file, nearness)| (file, amount * strength * nearness / total));
        let shares = shares.filter(|(_, amount)| *amount > 0.005);
        links.extend(shares.map(|(file, amount)| Link { from, name: name.to_owned(), file, amount }));
    }
    links
}

/// The pieces that a link leads to, each with its share.
fn targets(board: &Board, link: &Link) -> Vec<(usize, f32)> {
    let Some(source) = board.open.get(&link.file) else { return Vec::new() };
    let constructors = source.language.map_or(&[][..], |language| language.profile().constructors);
    let is_default_export = board.catalog.files[link.file].module_name() == link.name;
    let pieces = || source.pieces.iter().enumerate().filter(|(index, _)| (link.file, *index) != link.from);
    let namesakes =
        pieces().filter(|(_, piece)| piece.name == link.name && piece.role == Role::Function).count().max(1);
    let shares = pieces().filter_map(|(index, piece)| {
        let is_member = piece.heading.is_some_and(|heading| source.pieces[heading].name == link.name)
            || piece.receiver.as_ref() == Some(&link.name);
        let is_in_trait = || {
            piece.heading.is_some_and(|heading| {
                source.text(heading).lines().any(|line| line.starts_with("impl") && line.contains(" for "))
            })
        };
        let share = match piece.function {
            Some(_) if piece.defines(&link.name) => (namesakes as f32).sqrt().recip(),
            None if piece.defines(&link.name) && piece.heading.is_none() && piece.role == Role::Passage => 0.8,
            None if piece.defines(&link.name) => 0.4,
            _ if is_member && constructors.contains(&piece.name.as_str()) => 0.7,
            // Operators and protocol methods are used without being named in the calling code.
            _ if is_member && (piece.name.starts_with("__") || is_in_trait()) => 0.4,
            _ if is_member => 0.1,
            Some(_) if is_default_export && piece.name.is_empty() => 1.0,
            _ => return None,
        };
        Some((index, share))
    });
    shares.collect()
}

/// Every word of a file's imports, in whatever language: enough to tell whether it imports a given module.
pub fn imported_words(source: &Source) -> FxHashSet<&str> {
    let is_separator = |c: char| !(c.is_alphanumeric() || c == '_' || c == '-');
    source.imports().flat_map(|piece| source.text(piece).split(is_separator)).filter(|word| !word.is_empty()).collect()
}
