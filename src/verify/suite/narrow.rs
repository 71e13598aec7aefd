//! A suite's command, rewritten to run only some tests. It keeps the interpreter, the variables and the options.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Selection, Suite, node, python, quoted};
use crate::tools::Project;
use crate::verify::pattern;

impl Suite {
    /// `None` if the command's runner is not one that we know, or none of the files is for it.
    pub fn narrowed(&self, project: &Project, selection: &Selection) -> Option<Self> {
        let runner = pattern!(
            r"(?:^|[\s/])(pytest|-m unittest|manage\.py test|go test|cargo test|node --test|jest|vitest(?: run)?|mocha|(?:npm|pnpm|yarn) (?:run [\w:.-]+|test))(?:\s|$)"
        );
        let runner = runner.captures_iter(&self.command).last()?.get(1)?;
        let (head, rest) = self.command.split_at(runner.end());
        let entered = pattern!(r"^cd ([\w./-]+) &&").captures(head).map_or(String::new(), |cd| cd[1].to_owned());
        let folder = project.resolve(Path::new(self.folder.as_str()).join(entered)).ok()?;
        let place = project.absolute(&folder);
        let files = |kind: &regex::Regex| {
            let inside =
                selection.files.iter().filter_map(|file| Path::new(file.as_str()).strip_prefix(folder.as_str()).ok());
            let files: Vec<&str> = inside.filter_map(Path::to_str).filter(|file| kind.is_match(file)).collect();
            Some(files).filter(|files| !files.is_empty())
        };
        let (options, titles) = (options(rest, &place), Vec::from_iter(selection.titles.iter().map(String::as_str)));
        let filter = |flag: &str, value: String| {
            if titles.is_empty() { String::new() } else { format!("{flag} {}", quoted(&value)) }
        };
        let any_title = titles
            .iter()
            .map(|title| pattern!(r"[\\^$.*+?()\[\]{}|]").replace_all(title, r"\$0"))
            .collect::<Vec<_>>()
            .join("|");

        let arguments = match runner.as_str() {
            "pytest" => {
                let files = listed(files(pattern!(r"\.py$"))?);
                let options = options.replace(python::PYTEST_FLAGS, "");
                [options, python::PYTEST_FLAGS.into(), filter("-k", titles.join(" or ")), files]
            }
            "-m unittest" | "manage.py test" => unittest(runner.as_str(), options, files(pattern!(r"\.py$"))?, &titles),
            "go test" => {
                let package = |file: &str| format!("./{}", file.rsplit_once('/').unwrap_or_default().0);
                let packages: BTreeSet<String> = files(pattern!(r"\.go$"))?.into_iter().map(package).collect();
                [
                    options.replace("-v -count=1", ""),
                    "-v -count=1".into(),
                    filter("-run", format!("^({any_title})$")),
                    listed(packages),
                ]
            }
            "cargo test" => {
                files(pattern!(r"\.rs$")).filter(|_| !titles.is_empty())?;
                let build =
                    pattern!(r"--(workspace|all-features|no-default-features|release|offline|locked|features[= ]\S+)");
                let build: Vec<&str> = build.find_iter(&options).map(|flag| flag.as_str()).collect();
                [build.join(" "), "--no-fail-fast".into(), "--".into(), listed(&titles)]
            }
            runner => {
                let script = node::script_of(runner, &place).unwrap_or(runner.to_owned());
                let title_flag = match pattern!(r"\b(jest|vitest|_?mocha|node .*--test)\b[^&;|]*$")
                    .captures(&script)?
                    .get(1)?
                    .as_str()
                {
                    "jest" | "vitest" => filter("-t", any_title),
                    "mocha" | "_mocha" => filter("--grep", any_title),
                    _ => String::new(),
                };
                let needs_separator = runner.starts_with("npm") && !options.split(' ').any(|word| word == "--");
                let flags = node::flags(&format!("{script} {options}")).unwrap_or_default();
                let flags = if needs_separator { format!("-- {flags}") } else { flags };
                [options, flags, title_flag, listed(files(pattern!(r"\.[cm]?[jt]sx?$"))?)]
            }
        };
        let words =
            [head].into_iter().chain(arguments.iter().map(|words| words.trim())).filter(|words| !words.is_empty());
        Some(Self::new(words.collect::<Vec<_>>().join(" "), &self.folder).with(self.result_files))
    }
}

/// Discovery decides what the modules are called, so it stays, and `-k` chooses among what it finds.
fn unittest(runner: &str, options: String, files: Vec<&str>, titles: &[&str]) -> [String; 4] {
    let patterns =
        |names: Vec<String>| names.iter().map(|name| format!("-k {}", quoted(name))).collect::<Vec<_>>().join(" ");
    let by_title = patterns(titles.iter().map(|title| format!("*.{title}")).collect());
    let modules = files.iter().filter_map(|file| Path::new(file).file_stem()?.to_str());
    let by_module = || patterns(modules.map(|module| format!("*{module}.*")).collect());
    if runner == "manage.py test" {
        let labels = files.iter().map(|file| file.trim_end_matches(".py").replace('/', "."));
        [String::new(), "-v 2".into(), by_title, listed(labels)]
    } else if options.starts_with("discover") {
        let options = pattern!(r" (-p|--pattern)[= ]\S+| -[vq]\b").replace_all(&options, "").into_owned();
        [options, "-v".into(), if titles.is_empty() { by_module() } else { by_title }, String::new()]
    } else {
        [String::new(), "-v".into(), by_title, listed(files)]
    }
}

/// The arguments up to the end of the runner's own step, as they were typed, without those that choose tests.
fn options(arguments: &str, folder: &Path) -> String {
    let words = pattern!(r#"(?:[^\s'";&|<>]|'[^']*'|"[^"]*")+|[;&|<>]"#).find_iter(arguments).map(|word| word.as_str());
    let own_step = words.take_while(|word| !pattern!(r"^[;&|<>]").is_match(word));
    let own_step: Vec<&str> = own_step.collect();
    let chooses =
        pattern!(r"^(-k|-m|-g|-run|--grep|--deselect|--testNamePattern|--testPathPatterns?|--test-name-pattern)(=|$)");
    let takes_a_path = pattern!(
        r"^(-[a-z]*[cst]|-r|--(config|rootdir|rootDir|root|cov|ignore|require|import|file|start-directory|top-level-directory))$"
    );
    let is_discovery = own_step.first() == Some(&"discover");
    let chooses = |word: &str| chooses.is_match(word) || word == "-t" && !is_discovery;
    let is_kept = |(at, word): &(usize, &&str)| {
        let previous = at.checked_sub(1).map_or("", |at| own_step[at]);
        let path = word.trim_matches(['\'', '"']).split("::").next().unwrap_or_default().trim_end_matches("...");
        let names_tests = !word.starts_with('-') && (folder.join(path).exists() || path.contains('*'));
        let is_value =
            takes_a_path.is_match(previous) && (is_discovery || !previous.ends_with('s') || previous.starts_with("--"));
        let is_redirection = arguments.contains(&format!(" {word}>"));
        !(chooses(word)
            || chooses(previous) && !previous.contains('=')
            || is_redirection
            || names_tests && !is_value && previous != "-p")
    };
    own_step.iter().enumerate().filter(is_kept).map(|(_, word)| *word).collect::<Vec<_>>().join(" ")
}

fn listed(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    words.into_iter().map(|word| quoted(word.as_ref())).collect::<Vec<_>>().join(" ")
}
