//! Some servers leave a model's thinking in its reply, with drafts that must not be read as edits.

const END: &str = "</think>";
const BODIES: [&str; 5] = ["old", "new", "create", "append", "finish"];

/// The reply after its thinking. A chat template may have supplied `<think>`, so that only the closing tag shows.
pub fn without_thinking(reply: &str) -> &str {
    if let Some(rest) = reply.trim_start().strip_prefix("<think>") {
        return rest.split_once(END).map_or("", |parts| parts.1);
    }
    match reply.split_once(END) {
        Some((before, after)) if !after.trim().is_empty() && !is_in_a_body(after) => {
            // In prose, the tag stands in the middle of a line.
            let is_at_an_edge = before.ends_with('\n') || before.is_empty() || after.starts_with(['\n', '\r', '<']);
            if is_at_an_edge { after } else { reply }
        }
        _ => reply,
    }
}

/// Whether `rest` starts inside the text of an edit or a summary: it closes one before it opens any.
fn is_in_a_body(rest: &str) -> bool {
    let closes = |line: &str| {
        let line = line.trim().to_ascii_lowercase();
        let opens = BODIES.iter().any(|name| line.strip_prefix('<').is_some_and(|tag| tag.starts_with(name)));
        (opens || BODIES.iter().any(|name| line.ends_with(&format!("</{name}>")))).then_some(!opens)
    };
    rest.lines().find_map(closes).unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANSWER: &str =
        "\n<edit path=\"a\">\n<old>\nx\n</old>\n<new>\ny\n</new>\n</edit>\n<finish status=\"done\">ok</finish>";

    #[test]
    fn drafts_are_dropped_however_the_thinking_starts_and_ends() {
        for thinking in ["<think>Hm.", "", "Hm.", "Try:\n<edit path=\"a\">\n<old>\nunfinished\n", ANSWER] {
            assert_eq!(without_thinking(&format!("{thinking}</think>{ANSWER}")), ANSWER, "{thinking}");
        }
    }

    #[test]
    fn the_tag_is_text_in_an_edit_a_summary_or_prose() {
        let quoting = [
            ANSWER.replace("\nx\n", "\n</think>\n"),
            ANSWER.replace("\ny\n", "\n</think>\n<answer>\n"),
            ANSWER.replace("ok", "Strips </think>"),
            format!("{ANSWER}\nIt now strips `</think>` too."),
            format!("{ANSWER}\n</think>\n"),
        ];
        for reply in &quoting {
            assert_eq!(without_thinking(reply), reply);
        }
    }
}
