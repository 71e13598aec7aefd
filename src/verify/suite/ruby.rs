//! RSpec and Minitest.

use super::{Finder, Suite};
use crate::tools::ProjectPath;
use crate::verify::pattern;

const LOAD_TESTS: &str =
    r#"ruby -Ilib -Itest -e 'Dir["./test/**/{test_*,*_test,spec_*,*_spec}.rb"].sort.each { |file| require file }'"#;

pub fn suites(finder: &Finder, folder: &ProjectPath) -> Vec<Suite> {
    let has_tests =
        |place: &str, name| finder.has(folder, place) && !finder.files(&folder.join(place), name).is_empty();
    // Bundler writes its lock file when it installs, and can run nothing before that.
    let bundler = if finder.has(folder, "Gemfile.lock") { "bundle exec " } else { "" };
    let rakefile = finder.read(folder, "Rakefile").unwrap_or_default();
    let has_test_task = pattern!(r#"TestTask\.(new|create)(\(?\s*[:'"]test\b|\s+do\b|\s*\{|\s*$)"#).is_match(&rakefile);
    let minitest = match () {
        _ if finder.has(folder, "bin/rails") => "bin/rails test".to_owned(),
        _ if has_test_task => format!("{bundler}rake test"),
        _ => format!("{bundler}{LOAD_TESTS}"),
    };
    let rspec = has_tests("spec", pattern!(r"_spec\.rb$")).then(|| format!("{bundler}rspec"));
    let minitest = has_tests("test", pattern!(r"^(test|spec)_.*\.rb$|_(test|spec)\.rb$")).then_some(minitest);
    rspec.into_iter().chain(minitest).map(|command| Suite::new(command, folder)).collect()
}
