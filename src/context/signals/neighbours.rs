//! Code related to the best-ranked pieces: what they use, what uses them, and what is next to them.

use super::calls::{self, Spread};
use crate::context::board::Board;
use crate::context::evidence::Signal;
use crate::context::words;

const LEADERS: usize = 16;

pub fn weigh(board: &mut Board) {
    let mut leaders = board.chances(0.7, 1.0);
    leaders.truncate(LEADERS);
    calls::spread(board, leaders.clone(), Spread { steps: 1, allowance: 0, signal: |_| Signal::UsedByLeader });

    for (leader @ (file, piece), chance) in leaders {
        let (name, label) = (board.piece(leader).name.clone(), board.label(leader).to_owned());
        let beside =
            [piece.wrapping_sub(1), piece + 1].into_iter().filter(|&other| other < board.open[&file].pieces.len());
        for other in beside.collect::<Vec<_>>() {
            board.note((file, other), Signal::NextToLeader, chance, &label);
        }

        let finder = memchr::memmem::Finder::new(&name);
        let uses = |text: &str| {
            finder.find(text.as_bytes()).is_some() && words::identifiers(text).any(|(_, used)| used == name)
        };
        let mut users: Vec<_> = board.pieces().filter(|&id| !name.is_empty() && uses(board.text(id))).collect();
        users.retain(|&id| id != leader && !board.is_test(id));
        for &user in &users {
            board.note(user, Signal::UsesLeader, chance / (users.len() as f32).sqrt(), &label);
            if user.0 != file {
                board.evidence[user.0].add(Signal::UsesLeader, chance / users.len() as f32, &label);
            }
        }

        let imported = calls::imported_words(&board.open[&file]);
        for &other in board.open.keys().filter(|&&other| other != file) {
            if imported.contains(board.catalog.files[other].module_name()) {
                board.evidence[other].add(Signal::ImportedByLeader, chance, board.catalog.files[file].path.as_str());
            }
        }
    }
}
