//! What is happening, on standard error: a live line for each task on a terminal, and plain lines elsewhere.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressStyle};

use super::output;
use crate::agent::{Event, Observer};
use crate::model::Progress;
use crate::report::Report;
use crate::task::TaskId;
use crate::text;

const SPINNER: &str = "{spinner} {prefix} {elapsed} {wide_msg}";
const DOWNLOAD: &str = "{spinner} {prefix} {msg} [{wide_bar}] {bytes}/{total_bytes} {eta}";

#[derive(Default)]
struct Display {
    bars: MultiProgress,
    live: HashMap<Option<TaskId>, ProgressBar>,
    downloading: String,
}

pub fn observer() -> Observer {
    let display = Mutex::new(Display::default());
    Arc::new(move |event| display.lock().unwrap_or_else(PoisonError::into_inner).show(event))
}

fn label(task: Option<TaskId>, step: &str) -> String {
    task.map_or_else(|| step.to_owned(), |task| format!("[{task}] {step}"))
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner()).progress_chars("=> ")
}

impl Display {
    fn show(&mut self, event: Event) {
        match event {
            Event::Started { task, step, detail } if self.bars.is_hidden() => {
                // Quick steps are printed only once, when they are done.
                if !detail.is_empty() {
                    output::remark(&format!("{}: {detail}", label(task, &step)));
                }
            }
            Event::Started { task, step, detail } => {
                self.clear(task);
                let bar = self
                    .bars
                    .add(ProgressBar::new_spinner().with_style(style(SPINNER)).with_prefix(label(task, &step)));
                bar.set_message(text::printable(&text::headline(&detail, 200)));
                bar.enable_steady_tick(Duration::from_millis(100));
                self.live.insert(task, bar);
            }
            Event::Finished { task, step, detail, ms } => {
                self.clear(task);
                let line = format!("{} took {:.1}s  {detail}", label(task, &step), ms as f64 / 1000.0);
                self.bars.suspend(|| output::remark(line.trim_end()));
            }
            Event::Model { task, progress } => self.show_model(task, progress),
            Event::Left(task) => {
                self.clear(Some(task.id));
                self.bars.suspend(|| output::remark(&Report::brief(*task).line()));
            }
            Event::Warning(warning) => self.bars.suspend(|| output::warning(&warning)),
        }
    }

    fn show_model(&mut self, task: TaskId, progress: Progress) {
        if let Progress::Download { file, total, .. } = &progress
            && std::mem::replace(&mut self.downloading, file.clone()) != *file
        {
            self.bars.suspend(|| output::remark(&format!("downloading {file} ({}), once", HumanBytes(*total))));
            self.live.get(&Some(task)).iter().for_each(|bar| bar.set_style(style(DOWNLOAD)));
        }
        let Some(bar) = self.live.get(&Some(task)) else { return };
        match progress {
            Progress::Download { done, total, .. } => {
                bar.set_message("downloading");
                bar.set_length(total);
                bar.set_position(done);
            }
            Progress::Loading => {
                bar.set_style(style(SPINNER));
                bar.set_message("loading the model");
            }
            Progress::Output { tokens } => bar.set_message(format!("{} so far", text::count(tokens, "token"))),
        }
    }

    fn clear(&mut self, task: Option<TaskId>) {
        if let Some(bar) = self.live.remove(&task) {
            bar.finish_and_clear();
            self.bars.remove(&bar);
        }
    }
}
