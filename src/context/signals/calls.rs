//! Follows the names that code uses to their definitions: what a failing test exercises, and what named code calls.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use crate::context::board::{self, Board, PieceId, Source};
use crate::context::catalog::FileId;
use crate::context::evidence::Signal;
use crate::context::kind::Kind;
use crate::context::outline::Role;
use crate::context::words;

/// How many pieces are followed at each step.
const WIDTH: usize = 24;
/// A name that more files define says nothing, unless the file is a near one.
const MOST_DEFINERS: usize = 200;
const CONSTRUCTORS: [&str; 6] = ["__init__", "__new__", "__call__", "constructor", "new", "default"];

/// A name that a piece uses, with a file that may define it.
struct Link {
    from: PieceId,
    name: String,
    file: FileId,
    amount: f32,
}

/// Notes `signal(1)` on what `seeds` use, `signal(2)` on what that uses, and so on. At each step it opens up to
/// `allowance` bytes of further files.
pub fn spread(board: &mut Board, seeds: Vec<(PieceId, f32)>, steps: u8, allowance: usize, signal: fn(u8) -> Signal) {
    let (mut front, mut followed) = (seeds, FxHashSet::default());
    for step in 1..=steps {
        front = board::best_first(front).into_iter().filter(|(id, _)| !followed.contains(id)).take(WIDTH).collect();
        followed.extend(front.iter().map(|(id, _)| *id));
        let links: Vec<_> = front.iter().flat_map(|&(from, amount)| links(board, from, amount)).collect();

        let mut received = BTreeMap::<FileId, f32>::new();
        for link in &links {
            *received.entry(link.file).or_default() += link.amount;
            if link.file != link.from.0 || board.is_test(link.from) {
                let subject = board.label(link.from).to_owned();
                board.evidence[link.file].add(signal(step), link.amount, &subject);
            }
        }
        let worth_opening = board::best_first(received).into_iter().filter(|(_, amount)| *amount > 0.1);
        board.open(worth_opening.map(|(file, _)| file), allowance);

        let mut reached = BTreeMap::<PieceId, f32>::new();
        for link in &links {
            let Some(source) = board.open.get(&link.file) else { continue };
            let is_default_export = board.catalog.files[link.file].module_name() == link.name;
            let subject = board.label(link.from).to_owned();
            for (piece, share) in targets(source, &link, is_default_export) {
                *reached.entry((link.file, piece)).or_default() += link.amount * share;
                board.note((link.file, piece), signal(step), link.amount * share, &subject);
            }
        }
        front = reached.into_iter().map(|(id, amount)| (id, amount.min(1.0))).collect();
    }
}

fn links(board: &Board, from: PieceId, amount: f32) -> Vec<Link> {
    let (source, here) = (&board.open[&from.0], &board.catalog.files[from.0]);
    let imported = imported_words(source);
    let mut used = BTreeMap::<&str, (f32, BTreeSet<&str>)>::new();
    // A class's heading names its bases.
    let heading = source.headings(from.1).next().map_or("", |heading| source.text(heading));
    let code = heading.lines().chain(source.text(from.1).lines()).filter(|line| !is_comment(line));
    for mention in code.flat_map(words::mentions) {
        let (strength, owners) = used.entry(mention.name).or_default();
        *strength = strength.max(if mention.is_code || imported.contains(mention.name) { 1.0 } else { 0.1 });
        owners.extend(mention.owner);
    }
    let mut links = Vec::new();
    for (&name, (strength, owners)) in &used {
        let nearness = |id: FileId| {
            let file = &board.catalog.files[id];
            let defines_owner = || owners.iter().any(|owner| board.definitions.files(owner).any(|other| other == id));
            match file.kind {
                _ if id == from.0 => 10.0,
                Kind::Test if !board.is_test(from) => 0.0,
                _ if owners.contains(file.module_name()) || defines_owner() => 20.0,
                _ if imported.contains(file.module_name()) => 6.0,
                Kind::Test if file.module_name() == "conftest" => 2.0,
                Kind::Test => 0.05,
                _ if file.folder() == here.folder() => 2.0,
                _ => 1.0,
            }
        };
        let modules = board.catalog.with_module_name(name).filter(|_| imported.contains(name));
        let modules = modules.filter(|&id| board.catalog.files[id].kind == Kind::Source);
        let files: BTreeSet<_> = board.definitions.files(name).take(MOST_DEFINERS).chain(modules).collect();
        let files: Vec<_> = files.into_iter().map(|file| (file, nearness(file))).collect();
        // Some of the chance stays with a definition outside the project.
        let total = files.iter().map(|(_, nearness)| nearness).sum::<f32>() + 0.3;
        let shares = files.into_iter().map(|(file, nearness)| (file, amount * strength * nearness / total));
        let shares = shares.filter(|(_, amount)| *amount > 0.005);
        links.extend(shares.map(|(file, amount)| Link { from, name: name.to_owned(), file, amount }));
    }
    links
}

/// The pieces that a link leads to, each with its share.
fn targets(source: &Source, link: &Link, is_default_export: bool) -> Vec<(usize, f32)> {
    let pieces = || source.pieces.iter().enumerate().filter(|(index, _)| (link.file, *index) != link.from);
    let is_definition = |role| matches!(role, Role::Function | Role::Heading);
    let namesakes =
        pieces().filter(|(_, piece)| piece.name == link.name && piece.role == Role::Function).count().max(1);
    let shares = pieces().filter_map(|(index, piece)| {
        let is_member = piece.heading.is_some_and(|heading| source.pieces[heading].name == link.name);
        let share = match () {
            _ if piece.name == link.name => 1.0 / namesakes as f32,
            _ if is_member && CONSTRUCTORS.contains(&piece.name.as_str()) => 0.7,
            // What a class does through operators and protocols is called by no name.
            _ if is_member && piece.name.starts_with("__") => 0.2,
            _ if is_member => 0.05,
            _ if is_default_export
                && piece.name.is_empty()
                && (is_definition(piece.role) || piece.function.is_some()) =>
            {
                1.0
            }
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

fn is_comment(line: &str) -> bool {
    let line = line.trim_ascii_start();
    ["# ", "//", "/*", "* ", ">>>"].iter().any(|mark| line.starts_with(mark))
}
