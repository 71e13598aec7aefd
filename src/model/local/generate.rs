//! A conversation as ChatML tokens, and the most likely reply to it.

use std::path::Path;

use tokenizers::Tokenizer;

use super::llama::Llama;
use super::{Outcome, TOKENIZER};
use crate::model::price::Tokens;
use crate::model::{Completion, Conversation, Fault, Message, ModelInfo, Progress, Reply, Stop, fault};

/// The prompt is read in pieces, to bound memory and so that a cancel is seen soon.
const TOKENS_AT_ONCE: usize = 64;

/// The outer error is a model that cannot be run, or a `report` that failed because nobody waits any more.
pub fn reply(
    folder: &Path,
    model: &ModelInfo,
    conversation: &Conversation,
    report: &(dyn Fn(Progress) -> Outcome<()> + Sync),
) -> Outcome<Result<Completion, Fault>> {
    report(Progress::Loading)?;
    let chat = Chat::load(folder)?;
    let prompt = chat.prompt(conversation)?;
    let mut llama = Llama::load(folder, &|| report(Progress::Loading))?;
    let Some(room) = llama.window().checked_sub(prompt.len()) else {
        let detail = format!("it has {} tokens, and the window holds {}", prompt.len(), llama.window());
        return Ok(Err(Fault::lasting(fault::too_long(&model.id, &detail))));
    };
    let mut next = chat.end;
    for piece in prompt.chunks(TOKENS_AT_ONCE) {
        report(Progress::Output { tokens: 0 })?;
        next = llama.predict(piece)?;
    }
    let (mut output, mut text) = (Vec::new(), String::new());
    let stop = loop {
        // A small model's answer is one fenced block, and what it adds after that takes long and is not read.
        if next == chat.end || (model.small && has_closed_block(&text)) {
            break Stop::Finished;
        }
        if output.len() >= room.min(model.max_output) {
            break Stop::OutOfRoom;
        }
        output.push(next);
        text = chat.tokenizer.decode(&output, true)?;
        report(Progress::Output { tokens: output.len() })?;
        next = llama.predict(&[next])?;
    };
    let tokens = Some(Tokens::plain(prompt.len() as u64, output.len() as u64));
    Ok(Ok(Completion { reply: Reply { text, ..Reply::default() }, stop, tokens }))
}

fn has_closed_block(text: &str) -> bool {
    text.lines().filter(|line| line.starts_with("```")).count() >= 2
}

struct Chat {
    tokenizer: Tokenizer,
    start: u32,
    end: u32,
}

impl Chat {
    fn load(folder: &Path) -> Outcome<Self> {
        let mut tokenizer = Tokenizer::from_file(folder.join(TOKENIZER)).map_err(|e| format!("{TOKENIZER}: {e}"))?;
        // A marker that is quoted in a file stays text.
        tokenizer.set_encode_special_tokens(true);
        let marker = |name| tokenizer.token_to_id(name).ok_or_else(|| format!("its tokenizer lacks {name}"));
        Ok(Self { start: marker("<|im_start|>")?, end: marker("<|im_end|>")?, tokenizer })
    }

    fn prompt(&self, conversation: &Conversation) -> Outcome<Vec<u32>> {
        let turns = conversation.messages.iter().filter_map(|message| match message {
            Message::User(text) => Some(("user", text)),
            Message::Assistant(reply) => Some(("assistant", &reply.text)),
            Message::Results(_) => None,
        });
        let encode = |text: &str| self.tokenizer.encode_fast(text, false).map(|encoded| encoded.get_ids().to_vec());
        let mut prompt = Vec::new();
        for (role, text) in [("system", &conversation.system)].into_iter().chain(turns) {
            if !text.is_empty() {
                prompt.extend([vec![self.start], encode(&format!("{role}\n{text}"))?, vec![self.end], encode("\n")?]);
            }
        }
        prompt.extend([vec![self.start], encode("assistant\n")?]);
        Ok(prompt.concat())
    }
}
