//! Which project a page is about. The choice is `?project=PATH`, and the links between pages carry it along.

use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use crate::error::Result;
use crate::report::Projects;
use crate::store::Filter;
use crate::task::ProjectId;
use crate::worker::Queue;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Choice {
    project: String,
}

#[derive(Default)]
pub struct Scope {
    projects: Projects,
    /// `None` is every project.
    pub chosen: Option<String>,
}

impl Scope {
    pub fn new(queue: &Queue, Choice { project }: Choice) -> Result<Self> {
        Ok(Self { projects: Projects::of(&queue.store)?, chosen: Some(project).filter(|path| !path.is_empty()) })
    }

    pub fn filter(&self) -> Filter {
        Filter { project: self.chosen.clone(), ..Filter::default() }
    }

    pub fn includes(&self, project: &ProjectId) -> bool {
        self.chosen.as_ref().is_none_or(|chosen| project.as_str() == chosen)
    }

    pub fn name(&self, project: &ProjectId) -> String {
        self.projects.name(project)
    }

    /// The address of `page` for the same project. Empty values are left out.
    pub fn link(&self, page: &str, query: &[(&str, &str)]) -> String {
        let pairs = query.iter().copied().chain(self.chosen.as_deref().map(|project| ("project", project)));
        let pairs = pairs.filter(|(_, value)| !value.is_empty());
        let query = Vec::from_iter(pairs.map(|(name, value)| format!("{name}={}", encoded(value)))).join("&");
        if query.is_empty() { page.to_owned() } else { format!("{page}?{query}") }
    }

    /// A form's field for the project, if there is anything to choose.
    pub fn field(&self) -> Markup {
        let gone = self.chosen.as_deref().map(ProjectId::from).filter(|chosen| !self.projects.0.contains(chosen));
        html! {
            @if self.projects.0.len() > 1 || self.chosen.is_some() {
                select #project name="project" aria-label="Project" {
                    option value="" { "all projects" }
                    @for project in self.projects.0.iter().chain(&gone) {
                        option value=(project) selected[self.chosen.is_some() && self.includes(project)] {
                            (self.name(project))
                        }
                    }
                }
            }
        }
    }

    /// A page's heading, with the choice of project beside it. `kept` are the page's other filters.
    pub fn heading(&self, title: &str, kept: &[(&str, &str)]) -> Markup {
        let field = self.field();
        html! {
            header.list {
                h1 { (title) }
                @if !field.0.is_empty() {
                    form.controls autocomplete="off" {
                        @for (name, value) in kept { input type="hidden" name=(name) value=(value); }
                        (field) button #show { "Show" }
                    }
                }
            }
        }
    }
}

fn encoded(value: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'/');
    utf8_percent_encode(value, ESCAPED).to_string()
}
