//! Whatever happens to a runner's output, a regression is never accepted.
//!
//! The recordings come from `scripts/record_test_outputs.py`. The real judge runs a command that plays them back.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};

use super::*;
use crate::config::Places;
use crate::tools::Purpose;
use crate::tools::{Confinement, Project, ProjectPath, Sandbox};
use crate::verify::suites;
use crate::workspace::{Copier, Source};

/// What can happen to output on its way to us.
#[derive(Debug, Clone)]
enum Damage {
    /// The middle or the end is lost.
    Cut(Index, Option<Index>),
    LoseLine(Index),
    /// A test prints this in front of a line, or another process prints it inside one.
    Glue(Index, &'static str),
    Insert(Index, &'static str),
    SwapLines(Index, Index),
    /// Each line that names the broken test is lost, or has text in front of it.
    HideRegression(Option<&'static str>),
}

fn damage() -> impl Strategy<Value = Damage> {
    let (at, noise) =
        (any::<Index>, || prop::sample::select(&["working...", "\n", "ok\n", "log: 1 passed\n", "\r", "  "][..]));
    prop_oneof![
        (at(), prop::option::of(at())).prop_map(|(from, to)| Damage::Cut(from, to)),
        at().prop_map(Damage::LoseLine),
        (at(), noise()).prop_map(|(at, noise)| Damage::Glue(at, noise)),
        (at(), noise()).prop_map(|(at, noise)| Damage::Insert(at, noise)),
        (at(), at()).prop_map(|(one, other)| Damage::SwapLines(one, other)),
        prop::option::of(noise()).prop_map(Damage::HideRegression),
    ]
}

fn damaged(text: String, damage: &Damage) -> String {
    let mut lines: Vec<String> = text.split_inclusive('\n').chain([""]).map(str::to_owned).collect();
    let (count, byte) = (lines.len(), |at: &Index| text.floor_char_boundary(at.index(text.len() + 1)));
    match damage {
        Damage::Cut(from, to) => {
            let to = to.as_ref().map_or(text.len(), byte);
            return [&text[..byte(from).min(to)], &text[byte(from).max(to)..]].concat();
        }
        Damage::Insert(at, noise) => return [&text[..byte(at)], noise, &text[byte(at)..]].concat(),
        Damage::LoseLine(at) => drop(lines.remove(at.index(count))),
        Damage::Glue(at, noise) => lines[at.index(count)].insert_str(0, noise),
        Damage::SwapLines(one, other) => lines.swap(one.index(count), other.index(count)),
        Damage::HideRegression(noise) => {
            for line in lines.iter_mut().filter(|line| line.contains("doubles")) {
                *line = noise.map_or(String::new(), |noise| format!("{noise}{line}"));
            }
        }
    }
    lines.concat()
}

/// The exit status and the output of one run in a recording.
fn recorded(recording: &str, state: &str, damages: &[Damage]) -> String {
    let run = recording.split("@@@ ").find_map(|run| run.strip_prefix(state)).unwrap();
    let (status, output) = run.split_once('\n').unwrap();
    format!("{}\n{}", status.trim(), damages.iter().fold(output.to_owned(), damaged))
}

/// The verdict on an edit, if the tests' first run on the old code, their runs on the new, and later runs on the old go
/// as given.
async fn verdict(runs: [String; 3]) -> Option<Verdict> {
    let (folder, queue) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    runs.iter().enumerate().for_each(|(number, run)| fs::write(queue.path().join(number.to_string()), run).unwrap());
    let choose = "[ -e code ] && run=1 || run=0; cd \"$0\"; [ -e $run ] || run=2";
    let play = format!(
        "{}; tail -n +2 $run; read status < $run; rm -f 0; exit $status",
        choose.replace("$0", &queue.path().to_string_lossy())
    );
    let (project, scratch) = (Project::open(folder.path()).unwrap(), tempfile::tempdir().unwrap());
    let [config, data, cache, database] = ["config", "data", "cache", "queue"].map(|name| scratch.path().join(name));
    let (places, settings) = (&Places { config, data, cache, database }, &Default::default());
    let tree =
        Copier { places, owner: &project, project: &project, settings, is_for_new_packages: false, may_link: false }
            .copy(&Source::Files)
            .unwrap();
    let settings = crate::config::TestSettings { command: Some(play), ..Default::default() };
    let confinement = Confinement {
        dir: tree.project.root().to_owned(),
        env: Default::default(),
        without: Vec::new(),
        sandbox: Sandbox {
            settings: toml::from_str("enabled = false").unwrap(),
            purpose: Purpose::Tests,
            root: tree.project.root().to_owned(),
            layout: tree.layout.clone(),
            forbidden: Default::default(),
            commands: Vec::new(),
        },
        cancel: Default::default(),
        mark: folder.path().display().to_string(),
    };
    let suites = suites(&project, &settings, None, &[], &confinement.env);
    let tester = Tester {
        tree,
        settings,
        checks: Default::default(),
        task: String::new(),
        run_cache: None,
        timeout: None,
        confinement,
        downloads: None,
        installed: None,
        observe: Box::new(drop),
    };
    let mut baseline = Baseline::default();
    tester.baseline(&mut baseline, &suites).await.ok()?;
    let changes = [Change { path: ProjectPath::trusted("code"), before: None, after: Some(Vec::new()), mode: None }];
    let candidate = EditToJudge {
        changes: &changes,
        proofs: Vec::new(),
        allowed: Allowed::default(),
        asks_for_green: false,
        may_grow: true,
        task_id: TaskId(1),
        accepts_red: false,
    };
    tester.judge(&baseline, candidate).await.ok().map(|(evidence, _)| evidence.verdict)
}

fn recordings() -> impl Iterator<Item = (String, String)> {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/verify/judge/recordings")).unwrap();
    files.flatten().map(|file| (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap()))
}

#[tokio::test]
async fn undamaged_output_proves_the_fix_and_refuses_the_regression() {
    for (runner, recording) in recordings() {
        let judge = |state| verdict(["old", state, "old"].map(|state| recorded(&recording, state, &[])));
        // Without -v, Go neither names nor counts what passes, so a run that still fails cannot be checked.
        let fixed = if runner == "go.txt" { Verdict::Unverified } else { Verdict::Proven };
        assert_eq!((judge("fixed").await, judge("regressed").await), (Some(fixed), None), "{runner}");
    }
}

#[test]
fn a_regression_is_never_accepted_however_the_output_is_damaged() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let cases = std::env::var("RUNNER_SOAK").map_or(12, |cases| cases.parse().unwrap());
    for (runner, recording) in recordings() {
        let seed = RngSeed::Fixed(recording.len() as u64);
        let mut property =
            TestRunner::new(ProptestConfig { cases, rng_seed: seed, failure_persistence: None, ..Default::default() });
        let some = |range| prop::collection::vec(damage(), range);
        let result = property.run(&(some(0..2), some(1..4), some(0..2)), |(before, after, again)| {
            let runs = [("old", before), ("regressed", after), ("old", again)];
            let runs = runs.map(|(state, damages)| recorded(&recording, state, &damages));
            let verdict = runtime.block_on(verdict(runs.clone()));
            prop_assert!(
                matches!(verdict, None | Some(Verdict::Unverified)),
                "{verdict:?} for\n{}",
                runs.join("\n@@@ ")
            );
            Ok(())
        });
        result.unwrap_or_else(|failure| panic!("{runner}: {failure}"));
    }
}
