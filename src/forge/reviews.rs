//! What collaborators have asked for in their reviews of a pull request.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{Forge, Result, User, login, text};

pub struct Review {
    pub id: u64,
    /// What it asks for. Empty for a review that is not to be acted on.
    pub text: String,
}

#[derive(Deserialize)]
struct Submitted {
    id: u64,
    user: Option<User>,
    body: Option<String>,
    state: String,
    /// Gitea's. GitHub changes the state.
    dismissed: Option<bool>,
    /// Gitea's.
    comments_count: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LineComment {
    pull_request_review_id: Option<u64>,
    user: Option<User>,
    body: String,
    path: String,
    /// GitHub's. Its `position` counts the lines of the diff.
    line: Option<u64>,
    original_line: Option<u64>,
    /// Gitea's line in the new file, or 0 on a removed line.
    position: Option<u64>,
    diff_hunk: Option<String>,
}

impl Forge {
    /// The submitted reviews that are not among `seen`, oldest first.
    pub async fn new_reviews(&self, number: u64, seen: &BTreeSet<u64>) -> Result<Vec<Review>> {
        let all: Vec<Submitted> = self.http.all(&format!("/pulls/{number}/reviews")).await?;
        let mut reviews = Vec::new();
        for (place, review) in all.iter().enumerate().filter(|(_, review)| !seen.contains(&review.id)) {
            let (author, state) = (login(&review.user), review.state.to_uppercase());
            if !matches!(&*state, "CHANGES_REQUESTED" | "REQUEST_CHANGES" | "COMMENTED" | "COMMENT") {
                continue;
            }
            let approves = |later: &Submitted| login(&later.user) == author && later.state == "APPROVED";
            let is_withdrawn = review.dismissed == Some(true) || all[place..].iter().any(approves);
            let counts = !is_withdrawn && self.is_collaborator(author).await?;
            let text = if counts { self.text_of(number, review).await? } else { String::new() };
            reviews.push(Review { id: review.id, text });
        }
        Ok(reviews)
    }

    async fn text_of(&self, number: u64, review: &Submitted) -> Result<String> {
        let mut comments: Vec<LineComment> = match review.comments_count {
            _ if self.is_github() => self.http.all(&format!("/pulls/{number}/comments")).await?,
            Some(0) => Vec::new(),
            _ => self.http.whole(&format!("/pulls/{number}/reviews/{}/comments", review.id)).await?,
        };
        // Anyone may reply to a comment, and Gitea files the reply under the same review.
        comments.retain(|comment| {
            login(&comment.user) == login(&review.user)
                && comment.pull_request_review_id.is_none_or(|id| id == review.id)
        });
        let located = |comment: &LineComment| {
            let line = if self.is_github() { comment.line.or(comment.original_line) } else { comment.position };
            let line = line.filter(|line| *line > 0).map(|line| format!(":{line}")).unwrap_or_default();
            // The hunk ends at the line that the comment is about.
            let code = comment.diff_hunk.as_ref().and_then(|hunk| hunk.lines().last()?.get(1..));
            let code = code.map(|code| format!(" (`{}`)", crate::text::headline(code, 200))).unwrap_or_default();
            format!("At {}{line}{code}: {}", comment.path, text::visible(&comment.body))
        };
        let parts = review.body.as_deref().map(text::visible).into_iter().chain(comments.iter().map(located));
        Ok(Vec::from_iter(parts.filter(|part| !part.is_empty())).join("\n\n"))
    }
}
